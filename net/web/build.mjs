// Builds dist/, which the Go package embeds. With --check it only reports whether dist/ is stale.
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL(".", import.meta.url));
const dist = join(root, "dist");

// The pages import the very file that users' pages do, so they can use only its public names.
const publicClient = {
  name: "public-client",
  setup(bundler) {
    bundler.onResolve({ filter: /\/client\// }, ({ path, kind }) => {
      if (kind === "entry-point") return undefined;
      if (path.endsWith("/client/index.js")) return { path: "./tickhall.js", external: true };
      return { errors: [{ text: `${path} is private to the client: import client/index.js` }] };
    });
  },
};

const { outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: {
    tickhall: "src/client/index.ts",
    play: "src/pages/play.ts",
    monitor: "src/pages/monitor.ts",
    viewer: "src/pages/viewer.ts",
    style: "src/styles/index.css",
  },
  outdir: dist,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  plugins: [publicClient],
  write: false,
});
const script = await build({
  absWorkingDir: root,
  entryPoints: { "tickhall.script": "src/script/index.ts" },
  inject: ["src/script/runtime.ts"],
  outdir: dist,
  bundle: true,
  minify: true,
  format: "iife",
  globalName: "Tickhall",
  // A copy has no __esModule mark, with which a default import would find nothing.
  footer: { js: 'if (typeof module === "object" && module) module.exports = Object.assign({}, Tickhall);' },
  target: "es2015",
  write: false,
});
outputFiles.push(...script.outputFiles);
const files = new Map(outputFiles.map((file) => [basename(file.path), Buffer.from(file.contents)]));
for (const name of await readdir(join(root, "src/static"))) {
  files.set(name, await readFile(join(root, "src/static", name)));
}

await mkdir(dist, { recursive: true });
const stale = [];
for (const name of new Set([...files.keys(), ...(await readdir(dist))])) {
  const built = files.get(name);
  const found = await readFile(join(dist, name)).catch(() => undefined);
  if (!built || !found?.equals(built)) stale.push(name);
}
if (!process.argv.includes("--check")) {
  for (const name of stale)
    await (files.has(name) ? writeFile(join(dist, name), files.get(name)) : rm(join(dist, name)));
} else if (stale.length > 0) {
  console.error(`dist/ is stale (${stale.join(", ")}): run "npm run build" in net/web and commit the result`);
  process.exitCode = 1;
}
