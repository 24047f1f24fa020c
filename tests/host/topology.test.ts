// What lies below HIP: sysfs, and the rocm-smi and amd-smi libraries.
import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";

const python = (code: string, ...options: string[]) => run(["/usr/bin/python3", "-c", code], { options });

describe("sysfs", () => {
  const survey = `import ctypes, glob, json, os
def table(path): return {line.split()[0]: int(line.split()[1]) for line in open(path)}
hip, gpus = ctypes.CDLL("libamdhip64.so.5"), []
for node in sorted(glob.glob("/sys/class/kfd/kfd/topology/nodes/*")):
    if open(node + "/gpu_id").read() == "0\\n": continue
    properties, address = table(node + "/properties"), ctypes.create_string_buffer(16)
    hip.hipDeviceGetPCIBusId(address, 16, len(gpus))
    address = address.value.decode()
    pci = os.path.realpath(f"/sys/class/pci_bus/{address[:7]}/../../{address}")
    gpus.append({
        "target": properties["gfx_target_version"],
        "sameBus": properties["location_id"] >> 8 == int(address[5:7], 16),
        "listed": address in os.listdir("/sys/bus/pci/devices"),
        "ids": [open(f"{pci}/{name}").read() for name in ("vendor", "device")],
        "links": sorted(table(link)["type"] for link in glob.glob(node + "/io_links/*/properties")),
    })
print(json.dumps(gpus))`;

  test.each([
    ["mi250x", 90010, "0x7408\n", [2, 11, 11]],
    ["w7900", 110000, "0x7448\n", [2]],
  ])("describes three of %s as HIP does", async (gpu, target, device, links) => {
    const { stdout } = await python(survey, "--gpus", "3", "--gpu", gpu);
    const expected = { target, sameBus: true, listed: true, ids: ["0x1002\n", device], links };
    expect(JSON.parse(stdout)).toEqual([expected, expected, expected]);
  });

  test("is seen by a shell's tools, keeps the host's devices, and leaves no file", async () => {
    const TMPDIR = scratchFolder();
    const script = `test -c /dev/kfd && cat /sys/module/amdgpu/initstate; ls /sys/bus/pci/devices
      cat /sys/bus/pci/devices/*/vendor | wc -l`;
    const { stdout } = await run(["sh", "-c", script], { env: { TMPDIR }, options: ["--gpus", "1"] });
    const devices = [...new Set([...readdirSync("/sys/bus/pci/devices"), "0000:05:00.0"])].sort();
    expect(stdout.trim().split("\n")).toEqual(["live", ...devices, `${devices.length}`]);
    expect(readdirSync(TMPDIR)).toEqual([]);
  });
});

describe("the SMI libraries", () => {
  test("Debian's rocm-smi shows the GPUs and their links, and its sensors are one warning", async () => {
    const ran = await run(["sh", "-c", "rocm-smi; rocm-smi --showbus --showtopotype --showmeminfo vram"]);
    expect(ran.stdout).toMatch(/GPU\[1\]\s*: PCI Bus: 0000:14:00.0/);
    expect(ran.stdout).toMatch(/GPU0 +0 +XGMI/);
    expect(ran.stdout).toContain(`VRAM Total Memory (B): ${192 * 2 ** 30}`);
    expect(ran).toMatchObject({ status: 0, findings: [{ kind: "unsupported", severity: "warning" }] });
  });

  test("amd-smi sees memory that HIP allocates, and does not make HIP read the environment", async () => {
    const code = `import os
from ctypes import *
smi, count, sockets, gpu = CDLL("libamd_smi.so.26"), c_uint(), (c_void_p * 8)(), c_void_p()
smi.amdsmi_init(2)
smi.amdsmi_get_socket_handles(byref(count), None)
smi.amdsmi_get_socket_handles(byref(count), sockets)
smi.amdsmi_get_processor_handles(c_void_p(sockets[2]), byref(c_uint(1)), byref(gpu))
def used():
    bytes = c_uint64()
    assert smi.amdsmi_get_gpu_memory_usage(gpu, 0, byref(bytes)) == 0
    return bytes.value
before, asic = used(), create_string_buffer(896)
smi.amdsmi_get_gpu_asic_info(gpu, asic)
os.environ["HIP_VISIBLE_DEVICES"] = "2"
hip, visible = CDLL("libamdhip64.so.5"), c_int()
hip.hipGetDeviceCount(byref(visible))
hip.hipMalloc(byref(c_void_p()), 1 << 24)
print(count.value, asic.value.decode(), visible.value, used() - before >> 20)`;
    expect(await python(code, "--gpus", "3")).toMatchObject({ stdout: "3 AMD Instinct MI300X 1 16\n", findings: [] });
  });

  test("a query that is not modelled is unsupported, and a bad argument is refused", async () => {
    const code = `from ctypes import *
smi, old, out = CDLL("librocm_smi64.so.7"), CDLL("libamd_smi.so.24"), byref(c_uint64())
print(smi.rsmi_dev_pci_id_get(2, out), smi.rsmi_dev_pci_id_get(0, None), smi.rsmi_dev_gpu_reset(0),
      old.amdsmi_get_gpu_asic_info(None, out))`;
    expect(await python(code)).toMatchObject({
      status: 125,
      stdout: "1 1 2 2\n",
      errors: [/rsmi_dev_gpu_reset/, /before ROCm 7/].map((it) => ({ message: expect.stringMatching(it) })),
    });
  });
});
