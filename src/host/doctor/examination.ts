export interface Examination {
  /** Only what is "missing" is sure to stop a run. */
  state: "ok" | "missing" | "optional" | "warning";
  text: string;
  remedy?: string;
}

export const ok = (text: string): Examination => ({ state: "ok", text });
export const missing = (text: string, remedy?: string): Examination => ({ state: "missing", text, remedy });
export const optional = (text: string, remedy: string): Examination => ({ state: "optional", text, remedy });
export const warning = (text: string, remedy?: string): Examination => ({ state: "warning", text, remedy });
