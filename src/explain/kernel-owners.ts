// Whose a kernel is, by its name, and how to do without it.
import { demangle } from "../os/demangle.ts";

export interface KernelOwner {
  names: RegExp;
  owner: string;
  help?: string;
}

export const WITHOUT_AITER = "VLLM_ROCM_USE_AITER=0 or SGLANG_USE_AITER=0 does without AITER's kernels.";

const OWNERS: KernelOwner[] = [
  { names: /\baiter::/, owner: "AITER", help: WITHOUT_AITER },
  { names: /\bck(?:_tile)?::/, owner: "Composable Kernel" },
  {
    names: /^Cijk_/,
    owner: "rocBLAS or hipBLASLt",
    help: "TORCH_BLAS_PREFER_HIPBLASLT or ROCBLAS_USE_HIPBLASLT, as 0 or 1, chooses the other one's kernels.",
  },
  {
    names: /^(?:void )?(?:[Mm][Ii][Oo]pen|naive_conv_|igemm_)/,
    owner: "MIOpen",
    help: "in PyTorch, torch.backends.cudnn.enabled = False does without it.",
  },
  { names: /^(?:void )?[nr]ccl(?:Dev)?Kernel/, owner: "RCCL" },
  {
    names: /^triton_(?:poi|red|per|tem)_/,
    owner: "torch.compile",
    help: "TORCH_COMPILE_DISABLE=1 runs the model without generated kernels.",
  },
  {
    names: /^(?:loop|input)_\w*fusion(?:_\d+)?$|^(?:gemm_)?fusion_\w+$/,
    owner: "XLA's compiler",
    help: "try another release of JAX. With JAX_DISABLE_JIT=1, operations are not fused.",
  },
  {
    names: /^(?:void )?at::native::/,
    owner: "PyTorch",
    help: "the same input on the CPU names an index that is out of range.",
  },
];

export function ownerOf(kernel: string | undefined): KernelOwner | undefined {
  const name = demangle(kernel ?? "");
  return OWNERS.find(({ names }) => names.test(name));
}
