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
    const { imageSize } = object.outline;
    const alike = (this.bySize.get(imageSize) ?? []).filter((known) => known.object.deref());
    const id = alike.find((known) => known.object.deref()?.equals(object))?.id ?? this.fresh();
    this.bySize.set(imageSize, [{ object: new WeakRef(object), id }, ...alike]);
    return id;
  }
}
