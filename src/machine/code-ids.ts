import type { CodeObject } from "../code/code-object.ts";

/** Numbers code objects so that equal ones, as in the ranks of one program, are compiled once. */
export class CodeIds {
  private readonly bySize = new Map<number, { object: WeakRef<CodeObject>; id: number }[]>();
  private last = 0;

  /** For code that is like no other. */
  fresh(): number {
    return ++this.last;
  }

  of(object: CodeObject): number {
    const { bytes } = object;
    const alike = (this.bySize.get(bytes.length) ?? []).filter((known) => known.object.deref());
    const same = (other: CodeObject | undefined): boolean =>
      other === object || (other !== undefined && Buffer.compare(other.bytes, bytes) === 0);
    const id = alike.find((known) => same(known.object.deref()))?.id ?? this.fresh();
    this.bySize.set(bytes.length, [{ object: new WeakRef(object), id }, ...alike]);
    return id;
  }
}
