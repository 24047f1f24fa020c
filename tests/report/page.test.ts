import { afterAll, expect, test } from "vitest";
import type { Finding } from "../../src/report/finding.ts";
import { renderHtml } from "../../src/report/html/page.ts";
import { launchBrowser } from "../support/browser.ts";
import { overrun, race, reportOf, withText } from "./samples.ts";

const browser = await launchBrowser();
afterAll(() => browser.close());
const page = await browser.newPage();
const requests: string[] = [];
await page.route("**/*", (route) => {
  requests.push(route.request().url());
  return route.abort();
});

const show = (...findings: Finding[]) => page.setContent(renderHtml(reportOf(...findings)));

async function box(selector: string) {
  const { x, y, width, height } = await page.locator(selector).evaluate((shape) => {
    const { x, y, width, height } = (shape as SVGGraphicsElement).getBBox();
    return { x, y, width, height };
  });
  return { left: x, right: x + width, top: y, bottom: y + height };
}

test("the access is drawn at the end of the allocation that it overruns, above its source line", async () => {
  await show(overrun());
  expect((await box(".access rect")).left).toBe((await box(".blamed rect")).right);
  expect((await box(".freed rect")).right).toBeLessThan((await box(".blamed rect")).left);
  expect(await page.locator(".access text").textContent()).toBe("write of 4 bytes, just past the end");
  expect(await page.locator("mark").innerText()).toBe("41  float2 w = twiddles[k];");
});

test("the missing wait leads from one blamed operation to the other", async () => {
  await show(race());
  const [from, to] = [await box(".blamed rect >> nth=0"), await box(".blamed rect >> nth=1")];
  expect((await box(".missing path >> nth=0")).top).toBe(from.bottom);
  expect((await box(".missing .head")).bottom).toBe(to.top);
  expect(await page.locator(".missing text").textContent()).toBe("missing wait");
});

test("the index leads to each finding, stacks unfold, and a phone needs no sideways scrolling", async () => {
  await page.setViewportSize({ width: 380, height: 600 });
  await show(overrun(), race());
  const frame = page.getByText("Plan::execute(float2*) const");
  expect(await frame.isVisible()).toBe(false);
  await page.getByText("5 frames").click();
  expect(await frame.isVisible()).toBe(true);
  await page.locator("nav a").nth(1).click();
  expect(await page.locator(":target h2").innerText()).toContain("stream-race");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(380);
});

test("users' text stays text, and the page loads nothing", async () => {
  const elements = () =>
    page.locator("*").evaluateAll((all) => all.map((each) => `${each.tagName} ${each.getAttributeNames()}`));
  await show(withText("plain"));
  const expected = await elements();
  const text = `"' onclick="x"></title></svg><img src=x><script>document.title = "run"</script>&amp;`;
  await show(withText(text));
  expect(await elements()).toEqual(expected);
  expect(await page.locator(".help").innerText()).toBe(text);
  expect(requests).toEqual([]);
});
