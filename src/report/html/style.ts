export const STYLE = `
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1c2330; --faint: #5d6778; --rule: #d9dde4;
  --error: #c1272d; --warning: #8f5d00; --accent: #1f5fbf; --mark: #fdeceb; --fill: #e7effb; --code: #f6f7f9; }
@media (prefers-color-scheme: dark) { :root { --page: #14171c; --card: #1c2028; --ink: #e4e8ef; --faint: #9aa4b5;
  --rule: #363d4a; --error: #ff8078; --warning: #e8b546; --accent: #7fb0ff; --mark: #432527; --fill: #223350;
  --code: #161a20; } }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 20px 16px; max-width: 1000px; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
code, pre, svg text { font: 12px/1.6 ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace; }
h1 { font-size: 21px; margin: 0 0 12px; }
h2 { font-size: 17px; margin: 0 0 4px; }
h3 { font-size: 14px; margin: 0; }
a { color: var(--accent); }
nav ol { margin: 0 0 16px; }
article { background: var(--card); border: 1px solid var(--rule); border-radius: 6px; padding: 16px 20px;
  margin: 0 0 18px; }
.error { --tone: var(--error); }
.warning { --tone: var(--warning); }
.kind { color: var(--tone); font-weight: 600; }
.faint, figcaption, summary { color: var(--faint); font-size: 13px; font-weight: 400; }
p { margin: 6px 0; }
.help { background: var(--fill); border-radius: 4px; padding: 8px 12px; margin-top: 10px; }
section { margin-top: 12px; }
pre { background: var(--code); border: 1px solid var(--rule); border-radius: 4px; margin: 4px 0 2px; padding: 4px 0;
  overflow-x: auto; }
pre > * { display: block; width: max-content; min-width: 100%; padding-right: 8px; }
pre mark { background: var(--mark); color: inherit; }
pre i { display: inline-block; width: 7ch; margin-right: 2ch; text-align: right; font-style: normal;
  color: var(--faint); user-select: none; }
summary { cursor: pointer; }
details ol { margin: 2px 0; }
figure { margin: 14px 0; overflow-x: auto; }
svg { display: block; width: 100%; min-width: 700px; }
svg text { fill: var(--ink); }
svg .faint { fill: var(--faint); font-size: 12px; }
.axis { stroke: var(--rule); stroke-width: 2; }
.box rect { fill: var(--code); stroke: var(--faint); }
.box.blamed rect { fill: var(--fill); stroke: var(--accent); stroke-width: 2; }
.box.freed rect, .box.reserved rect, .box.queued rect { stroke-dasharray: 5 4; }
.access > * { fill: var(--error); }
.access rect { fill-opacity: 0.3; stroke: var(--error); }
.access text, .edge text { font-weight: 600; }
.access text { text-anchor: middle; }
.edge { color: var(--error); }
.edge.wait { color: var(--faint); }
.edge path { fill: none; stroke: currentColor; stroke-width: 2; }
.edge.missing path { stroke-dasharray: 5 4; }
.edge path.head { fill: currentColor; stroke: none; }
.edge text { fill: currentColor; stroke: var(--card); stroke-width: 5; paint-order: stroke; }
`;
