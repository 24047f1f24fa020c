// Names the test that a GoogleTest program is running, from the program's memory: test programs are mostly stripped,
// and many replace the listener that would print it. The layouts differ between versions, so each object is recognised
// by its type's name or by a pointer that leads back.
import { readlinkSync } from "node:fs";
import { basename } from "node:path";
import { Elf } from "../code/elf.ts";
import { FormatError, withFile } from "../code/source.ts";
import { BadAddress, type ProgramMemory } from "../hip/program.ts";
import { readArray } from "../hip/struct.ts";
import { mappedFiles } from "../os/proc.ts";

const WORD = 8;
const SINGLETON_TYPE = "N7testing8UnitTestE";
/** How far into testing::UnitTest its pointer to UnitTestImpl may lie, and into that the current suite and test. */
const SINGLETON_WORDS = 16;
const STATE_WORDS = 64;
/** A std::string of libstdc++ starts with the address and the length of its text. */
const STRING_BYTES = 32;
const LONGEST_NAME = 4096;
/** Beyond this, a program's variables are large arrays. A library that is linked after them has its own at the end. */
const MOST_BYTES_SEARCHED = 2 ** 22;

function unlessUnreadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof BadAddress || error instanceof FormatError || (error as NodeJS.ErrnoException).errno) return;
    throw error;
  }
}

export class GoogleTest {
  /** The address of the UnitTestImpl; 0 if there is none. */
  private state: number | undefined;

  constructor(
    private readonly pid: number,
    private readonly memory: ProgramMemory,
  ) {}

  /** Such as "Suite.Name", as `--gtest_filter` takes it. */
  runningTest(): string | undefined {
    this.state ??= unlessUnreadable(() => this.findState()) ?? 0;
    const words = (this.state && unlessUnreadable(() => this.words(this.state ?? 0, STATE_WORDS))) || [];
    for (let at = 1; at < words.length; at++) {
      // A TestSuite has its name after its table of methods. A TestInfo starts with its suite's name and its own.
      const [suite, test] = [words[at - 1], words[at]];
      const name = this.stringAt(suite + WORD);
      if (name && name === this.stringAt(test)) return `${name}.${this.stringAt(test + STRING_BYTES)}`;
    }
    return undefined;
  }

  private words(address: number, count: number): number[] {
    return readArray(this.memory, address, "ptr", count);
  }

  private stringAt(address: number): string | undefined {
    return unlessUnreadable(() => {
      const [text, length] = this.words(address, 2);
      return length <= LONGEST_NAME ? Buffer.from(this.memory.read(text, length)).toString() : undefined;
    });
  }

  private findState(): number | undefined {
    const files = mappedFiles(this.pid);
    const library = files.find(({ path }) => /^libgtestd?\.so/.test(basename(path)));
    const path = library?.path ?? readlinkSync(`/proc/${this.pid}/exe`);
    const own = files.filter((file) => file.path === path);
    const [variables, lowest] = withFile(path, (source) => {
      const elf = new Elf(source);
      return [elf.section(".bss"), Math.min(...elf.segments.map(({ address }) => address))] as const;
    });
    if (!variables || own.length === 0) return undefined;
    const [{ low }, { high }] = [own[0], own[own.length - 1]];
    const bytes = Math.min(variables.size, MOST_BYTES_SEARCHED);
    const start = WORD * Math.floor((low - lowest + variables.address + variables.size - bytes) / WORD);
    for (const [at, methods] of this.words(start, Math.floor(bytes / WORD)).entries()) {
      const object = start + WORD * at;
      if (methods < low || methods >= high || unlessUnreadable(() => this.typeOf(methods)) !== SINGLETON_TYPE) continue;
      const leadsBack = (state: number): boolean => unlessUnreadable(() => this.words(state, 2)[1]) === object;
      return this.words(object, SINGLETON_WORDS).find(leadsBack);
    }
    return undefined;
  }

  /** By the Itanium C++ ABI, a class's type_info lies just before its table of methods. */
  private typeOf(methods: number): string {
    const [typeInfo] = this.words(methods - WORD, 1);
    return this.memory.string(this.words(typeInfo, 2)[1]);
  }
}
