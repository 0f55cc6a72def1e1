import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

/** The first block of code in this language on a page of the manual. */
export function example(page: string, language: string): string {
  const [, code] =
    new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "s").exec(readFileSync(`../../docs/${page}`, "utf8")) ?? [];
  return code ?? assert.fail(`${page} shows no ${language}`);
}
