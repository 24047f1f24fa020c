// The GPUs that the machine can be built from. Figures are from AMD's published specifications.
import { coversProcessor, type TargetId } from "../code/target-id.ts";

export interface GpuModel {
  /** As `--gpu` takes it. */
  readonly id: string;
  readonly name: string;
  /** LLVM's processor name. */
  readonly target: string;
  /** Whether the target has these features at all. SRAM ECC is on wherever it exists. */
  readonly hasSramEcc: boolean;
  readonly hasXnack: boolean;
  readonly computeUnits: number;
  /** What HIP calls multiprocessors: on RDNA, pairs of compute units. */
  readonly multiprocessors: number;
  readonly dies: number;
  readonly waveSize: 32 | 64;
  readonly simdsPerMultiprocessor: number;
  readonly wavesPerSimd: number;
  /** For each lane of a SIMD at the model's wave size, and the step in which waves take them. */
  readonly vgprsPerSimd: number;
  readonly vgprGranule: number;
  readonly ldsPerGroup: number;
  readonly ldsPerMultiprocessor: number;
  readonly memoryBytes: number;
  readonly l2Bytes: number;
  readonly clockKhz: number;
  readonly memoryClockKhz: number;
  readonly memoryBusBits: number;
  readonly pciDeviceId: number;
  /** Shares its memory with the CPU. */
  readonly integrated: boolean;
  /** It has texture units. */
  readonly hasImages: boolean;
  readonly link: "xgmi" | "pcie";
}

const KIB = 2 ** 10;
const MIB = 2 ** 20;
const GIB = 2 ** 30;

const cdna = (computeUnits: number, lds = 64 * KIB) =>
  ({
    hasSramEcc: true,
    hasXnack: true,
    computeUnits,
    multiprocessors: computeUnits,
    dies: 1,
    waveSize: 64,
    simdsPerMultiprocessor: 4,
    wavesPerSimd: 8,
    vgprsPerSimd: 512,
    vgprGranule: 8,
    ldsPerGroup: lds,
    ldsPerMultiprocessor: lds,
    l2Bytes: 4 * MIB,
    memoryBusBits: 8192,
    integrated: false,
    hasImages: true,
    link: "xgmi",
  }) as const;

const rdna = (computeUnits: number) =>
  ({
    hasSramEcc: false,
    hasXnack: false,
    computeUnits,
    multiprocessors: computeUnits / 2,
    dies: 1,
    waveSize: 32,
    simdsPerMultiprocessor: 4,
    wavesPerSimd: 16,
    vgprsPerSimd: 1536,
    vgprGranule: 24,
    ldsPerGroup: 64 * KIB,
    ldsPerMultiprocessor: 128 * KIB,
    memoryBusBits: 256,
    integrated: false,
    hasImages: true,
    link: "pcie",
  }) as const;

/** In the order in which one is picked for a program that has code for several. */
// biome-ignore format: a table
export const GPU_MODELS: readonly GpuModel[] = [
  { ...cdna(304), id: "mi300x", name: "AMD Instinct MI300X", target: "gfx942", pciDeviceId: 0x74a1, dies: 8,
    hasImages: false, memoryBytes: 192 * GIB, clockKhz: 2_100_000, memoryClockKhz: 1_300_000 },
  { ...cdna(110), id: "mi250x", name: "AMD Instinct MI250X", target: "gfx90a", pciDeviceId: 0x7408,
    memoryBytes: 64 * GIB, clockKhz: 1_700_000, memoryClockKhz: 1_600_000, memoryBusBits: 4096, l2Bytes: 8 * MIB },
  { ...cdna(256, 160 * KIB), id: "mi355x", name: "AMD Instinct MI355X", target: "gfx950", pciDeviceId: 0x75a3, dies: 8,
    hasImages: false, memoryBytes: 288 * GIB, clockKhz: 2_400_000, memoryClockKhz: 2_000_000 },
  { ...cdna(228), id: "mi300a", name: "AMD Instinct MI300A", target: "gfx942", pciDeviceId: 0x74a0, dies: 6,
    hasImages: false, memoryBytes: 128 * GIB, clockKhz: 2_100_000, memoryClockKhz: 1_300_000, integrated: true },
  { ...rdna(96), id: "w7900", name: "AMD Radeon PRO W7900", target: "gfx1100", pciDeviceId: 0x7448,
    memoryBytes: 48 * GIB, clockKhz: 1_760_000, memoryClockKhz: 1_124_000, memoryBusBits: 384, l2Bytes: 6 * MIB },
  { ...rdna(64), id: "r9700", name: "AMD Radeon AI PRO R9700", target: "gfx1201", pciDeviceId: 0x7551,
    memoryBytes: 32 * GIB, clockKhz: 2_350_000, memoryClockKhz: 1_258_000, l2Bytes: 8 * MIB },
  { ...rdna(60), id: "w6800", name: "AMD Radeon PRO W6800", target: "gfx1030", pciDeviceId: 0x73a3,
    memoryBytes: 32 * GIB, clockKhz: 2_320_000, memoryClockKhz: 1_000_000, l2Bytes: 4 * MIB,
    vgprsPerSimd: 1024, vgprGranule: 16 },
  { ...cdna(60), id: "mi50", name: "AMD Instinct MI50", target: "gfx906", pciDeviceId: 0x66a1,
    memoryBytes: 32 * GIB, clockKhz: 1_725_000, memoryClockKhz: 1_000_000, memoryBusBits: 4096,
    wavesPerSimd: 10, vgprsPerSimd: 256, vgprGranule: 4 },
  { ...cdna(120), id: "mi100", name: "AMD Instinct MI100", target: "gfx908", pciDeviceId: 0x738c,
    memoryBytes: 32 * GIB, clockKhz: 1_502_000, memoryClockKhz: 1_200_000, memoryBusBits: 4096, l2Bytes: 8 * MIB,
    wavesPerSimd: 10, vgprsPerSimd: 256, vgprGranule: 4 },
  { ...rdna(40), id: "8060s", name: "AMD Radeon 8060S Graphics", target: "gfx1151", pciDeviceId: 0x1586,
    memoryBytes: 96 * GIB, clockKhz: 2_900_000, memoryClockKhz: 1_000_000, l2Bytes: 2 * MIB, integrated: true },
  { ...rdna(60), id: "rx7800xt", name: "AMD Radeon RX 7800 XT", target: "gfx1101", pciDeviceId: 0x747e,
    memoryBytes: 16 * GIB, clockKhz: 2_124_000, memoryClockKhz: 1_218_000, l2Bytes: 4 * MIB },
  { ...rdna(32), id: "rx9060xt", name: "AMD Radeon RX 9060 XT", target: "gfx1200", pciDeviceId: 0x7590,
    memoryBytes: 16 * GIB, clockKhz: 2_620_000, memoryClockKhz: 1_258_000, memoryBusBits: 128, l2Bytes: 4 * MIB },
  { ...rdna(32), id: "rx7600xt", name: "AMD Radeon RX 7600 XT", target: "gfx1102", pciDeviceId: 0x7480,
    memoryBytes: 16 * GIB, clockKhz: 2_470_000, memoryClockKhz: 1_124_000, memoryBusBits: 128, l2Bytes: 2 * MIB,
    vgprsPerSimd: 1024, vgprGranule: 16 },
  { ...rdna(16), id: "890m", name: "AMD Radeon 890M Graphics", target: "gfx1150", pciDeviceId: 0x150e,
    memoryBytes: 16 * GIB, clockKhz: 2_900_000, memoryClockKhz: 1_000_000, memoryBusBits: 128, l2Bytes: 2 * MIB,
    vgprsPerSimd: 1024, vgprGranule: 16, integrated: true },
];

export const MAX_GPUS = 16;

/** By model or by `gfx` name. */
export function findModel(name: string): GpuModel | undefined {
  const wanted = name.toLowerCase();
  return GPU_MODELS.find((model) => model.id === wanted || model.target === wanted);
}

/** `formatTargetId` makes a `gcnArchName` of it. */
export function deviceTarget({ target, hasSramEcc, hasXnack }: GpuModel, xnack: boolean): TargetId {
  return { processor: target, sramecc: hasSramEcc || undefined, xnack: hasXnack ? xnack : undefined };
}

/** The model that the most bundles have code for. Each is given as the list of its targets. */
export function modelFor(bundles: TargetId[][]): GpuModel | undefined {
  const covered = (model: GpuModel): number =>
    bundles.filter((targets) => targets.some((target) => coversProcessor(target, model.target))).length;
  const counts = GPU_MODELS.map(covered);
  const most = Math.max(...counts);
  return most > 0 ? GPU_MODELS[counts.indexOf(most)] : undefined;
}
