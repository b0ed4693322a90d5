"""The report's look. Every rule of `STYLE` is under one class, so that none reaches the rest of a notebook."""

ROOT = "plugin-threshold-report"
ACCENT = "#1f6fb5"
INK = "#1c2530"

PAGE_STYLE = """
html { -webkit-text-size-adjust: 100%; }
body { margin: 0; background: #fff; }
main { max-width: 860px; margin: 0 auto; }
@media screen and (min-width: 900px) {
  body { padding: 32px 0; background: #eef1f5; }
  main { padding: 20px 28px; border-radius: 12px; background: #fff; box-shadow: 0 1px 4px #1c253022; }
}
"""

STYLE = (
    """
& { --muted: #59636e; --rule: #dde2e8; --tint: #edf4fb;
    box-sizing: border-box; max-width: 860px; padding: 20px 16px; background: #fff; color: INK; text-align: left;
    font: 16px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, Helvetica, Arial, sans-serif;
    overflow-wrap: break-word; }
& h1 { margin: 0 0 16px; color: inherit; font-size: 26px; font-weight: 700; line-height: 1.2; }
& h2 { margin: 36px 0 2px; color: inherit; font-size: 19px; font-weight: 700; break-after: avoid; }
& p { margin: 0 0 10px; text-align: left; }
& .pt-decision { margin: 0 0 16px; padding: 12px 16px; border-left: 4px solid ACCENT; border-radius: 0 8px 8px 0;
    background: var(--tint); }
& .pt-warning { padding: 10px 16px; border-left: 4px solid #b45309; border-radius: 0 8px 8px 0; background: #fdf3e3; }
& .pt-decision strong { display: block; font-size: 19px; font-weight: 700; line-height: 1.35; }
& .pt-note, & figcaption, & footer { color: var(--muted); font-size: 14px; }
& .pt-figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(300px, 100%), 1fr));
    gap: 24px 28px; margin-top: 16px; }
& figure { max-width: 440px; margin: 0; break-inside: avoid; }
& img { display: block; width: 100%; height: auto; margin: 0 0 4px; }
& .pt-table { overflow-x: auto; }
& table { width: 100%; margin: 0; border: 0; border-collapse: collapse; table-layout: auto; color: inherit;
    font-size: 15px; font-variant-numeric: tabular-nums; line-height: 1.25; }
& table thead, & table tbody tr:nth-child(n) { border: 0; background: none; }
& table th, & table td { max-width: none; padding: 8px; border: 0; border-bottom: 1px solid var(--rule);
    font-weight: 400; text-align: right; vertical-align: baseline; }
& table td, & table .pt-cut { white-space: nowrap; }
& table th:first-child { text-align: left; }
& table thead th { border-bottom: 2px solid var(--rule); color: var(--muted); font-size: 13px; font-weight: 600;
    vertical-align: bottom; }
& table tbody tr.pt-chosen > * { background: var(--tint); font-weight: 700; }
& table .pt-name { min-width: 4.5em; overflow-wrap: anywhere; }
& table .pt-better { color: #17724a; font-weight: 600; }
& table .pt-worse { color: #b4451a; font-weight: 600; }
& small { display: block; color: var(--muted); font-size: 12px; font-weight: 400; }
& summary { padding: 10px 8px; color: ACCENT; font-size: 15px; cursor: pointer; }
& footer { margin-top: 32px; }
& code { padding: 0; background: none; color: INK; font: 13px ui-monospace, Menlo, Consolas, monospace; }
@media (max-width: 480px) {
  & table { font-size: clamp(12px, 3.7vw, 15px); }
  & table th, & table td { padding: 8px 4px; }
  & table thead th, & small { font-size: clamp(11px, 3.2vw, 13px); }
}
""".replace("&", f".{ROOT}")
    .replace("ACCENT", ACCENT)
    .replace("INK", INK)
)
