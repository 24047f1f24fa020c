// Turns a Llama-like model from Hugging Face into llama.cpp's format. Its own converter needs PyTorch.
const ALIGNMENT = 32;
const [UINT32, INT32, FLOAT32, STRING, ARRAY] = [4, 5, 6, 8, 9];
const [TENSOR_F32, TENSOR_BF16] = [0, 30];
const [NORMAL_TOKEN, CONTROL_TOKEN] = [1, 3];

export interface Config {
  hidden_size: number;
  intermediate_size: number;
  max_position_embeddings: number;
  num_attention_heads: number;
  num_key_value_heads: number;
  num_hidden_layers: number;
  rms_norm_eps: number;
  rope_theta: number;
  bos_token_id: number;
  eos_token_id: number;
}

export interface Tokenizer {
  added_tokens: { id: number }[];
  model: { vocab: Record<string, number>; merges: string[] };
}

const NAMES: [RegExp, string][] = [
  [/^model\.embed_tokens/, "token_embd"],
  [/^model\.norm/, "output_norm"],
  [/^model\.layers/, "blk"],
  [/input_layernorm/, "attn_norm"],
  [/post_attention_layernorm/, "ffn_norm"],
  [/self_attn\.o_proj/, "attn_output"],
  [/self_attn\.(\w)_proj/, "attn_$1"],
  [/mlp\.(\w+)_proj/, "ffn_$1"],
];

const u32 = (value: number): Buffer => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value: number): Buffer => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const text = (value: string): Buffer => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const padded = (bytes: Buffer): Buffer => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);

const whole = (value: number): Buffer[] => [u32(UINT32), u32(value)];
const real = (value: number): Buffer[] => [u32(FLOAT32), Buffer.from(Float32Array.of(value).buffer)];
const word = (value: string): Buffer[] => [u32(STRING), text(value)];
const list = (type: number, items: Buffer[]): Buffer[] => [u32(ARRAY), u32(type), u64(items.length), ...items];

function metadata(config: Config, { added_tokens, model }: Tokenizer): [string, Buffer[]][] {
  const tokens = Object.keys(model.vocab).sort((a, b) => model.vocab[a] - model.vocab[b]);
  const types = tokens.map((_, id) => (added_tokens.some((added) => added.id === id) ? CONTROL_TOKEN : NORMAL_TOKEN));
  return Object.entries({
    "general.architecture": word("llama"),
    "llama.context_length": whole(config.max_position_embeddings),
    "llama.embedding_length": whole(config.hidden_size),
    "llama.feed_forward_length": whole(config.intermediate_size),
    "llama.block_count": whole(config.num_hidden_layers),
    "llama.attention.head_count": whole(config.num_attention_heads),
    "llama.attention.head_count_kv": whole(config.num_key_value_heads),
    "llama.attention.layer_norm_rms_epsilon": real(config.rms_norm_eps),
    "llama.rope.freq_base": real(config.rope_theta),
    "tokenizer.ggml.model": word("gpt2"),
    "tokenizer.ggml.pre": word("smollm"),
    "tokenizer.ggml.tokens": list(STRING, tokens.map(text)),
    "tokenizer.ggml.token_type": list(INT32, types.map(u32)),
    "tokenizer.ggml.merges": list(STRING, model.merges.map(text)),
    "tokenizer.ggml.bos_token_id": whole(config.bos_token_id),
    "tokenizer.ggml.eos_token_id": whole(config.eos_token_id),
  });
}

/** Hugging Face rotates row i of a head with row i + half, and llama.cpp with its neighbour. */
function interleaveHalves(bytes: Buffer, rows: number, headRows: number): Buffer {
  const rowBytes = bytes.length / rows;
  const source = (row: number, within = row % headRows): number =>
    row - within + (within >> 1) + (within & 1) * (headRows / 2);
  const rowAt = (row: number): Buffer => bytes.subarray(row * rowBytes, (row + 1) * rowBytes);
  return Buffer.concat(Array.from({ length: rows }, (_, row) => rowAt(source(row))));
}

const widened = (bytes: Buffer): Buffer =>
  Buffer.from(Uint32Array.from({ length: bytes.length / 2 }, (_, at) => bytes.readUInt16LE(2 * at) << 16).buffer);

/** The weights are a safetensors file of bfloat16. */
export function toGguf(config: Config, tokenizer: Tokenizer, weights: Buffer): Buffer {
  const start = 8 + Number(weights.readBigUInt64LE());
  const { __metadata__, ...index } = JSON.parse(weights.toString("utf8", 8, start));
  const descriptions: Buffer[] = [];
  const tensors: Buffer[] = [];
  let offset = 0;
  for (const [key, { shape, data_offsets }] of Object.entries<{ shape: number[]; data_offsets: number[] }>(index)) {
    const name = NAMES.reduce((renamed, [from, to]) => renamed.replace(from, to), key);
    let bytes = weights.subarray(start + data_offsets[0], start + data_offsets[1]);
    if (/attn_[qk]\./.test(name))
      bytes = interleaveHalves(bytes, shape[0], config.hidden_size / config.num_attention_heads);
    const isVector = shape.length === 1;
    const type = u32(isVector ? TENSOR_F32 : TENSOR_BF16);
    descriptions.push(text(name), u32(shape.length), ...shape.toReversed().map(u64), type, u64(offset));
    tensors.push(padded(isVector ? widened(bytes) : bytes));
    offset += tensors[tensors.length - 1].length;
  }
  const pairs = metadata(config, tokenizer);
  const header = [Buffer.from("GGUF"), u32(3), u64(tensors.length), u64(pairs.length)];
  const described = pairs.flatMap(([key, value]) => [text(key), Buffer.concat(value)]);
  return Buffer.concat([padded(Buffer.concat([...header, ...described, ...descriptions])), ...tensors]);
}
