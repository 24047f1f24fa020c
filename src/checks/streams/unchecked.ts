import type { Step } from "./order.ts";

export const isChecked = ({ after }: Step): boolean => after === undefined;

/** The steps that have been submitted and not checked. There may be many, and `SmallSet` tells why they are no Set. */
export class UncheckedSteps {
  /** In the order submitted, with some that have been checked, as all before `first` have. */
  private steps: Step[] = [];
  private first = 0;
  private checked = 0;

  get oldest(): Step | undefined {
    const { steps } = this;
    while (this.first < steps.length && isChecked(steps[this.first])) this.first++;
    return steps[this.first];
  }

  add(step: Step): void {
    this.steps.push(step);
  }

  countChecked(): void {
    if (++this.checked <= this.steps.length / 2) return;
    this.steps = this.steps.filter((step) => !isChecked(step));
    this.first = this.checked = 0;
  }
}
