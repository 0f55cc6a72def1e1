// Prints the client's public declarations, each as a name, a tab and its text, for the check in internal/repotest.
import ts from "typescript";

const config = ts.getParsedCommandLineOfConfigFile(
  "tsconfig.lib.json",
  { emitDeclarationOnly: true, removeComments: true },
  ts.sys,
);
const files = new Map();
ts.createProgram(config.fileNames, config.options).emit(undefined, (name, text) => {
  files.set(name.split("/").pop(), ts.createSourceFile(name, text, ts.ScriptTarget.Latest, true));
});

const flat = (text) => text.replace(/\s+/g, " ").replace(/^export (declare )?|;$/g, "");
const isPublic = (member) => !(ts.getCombinedModifierFlags(member) & ts.ModifierFlags.NonPublicAccessibilityModifier);

for (const { moduleSpecifier, exportClause } of files.get("index.d.ts").statements) {
  const file = files.get(moduleSpecifier.text.replace(/^\.\/(.*)\.js$/, "$1.d.ts"));
  for (const { name } of exportClause.elements) {
    const found = file.statements.filter((statement) => statement.name?.text === name.text);
    if (found.length === 0) throw new Error(`${name.text} is exported, and has no declaration that can be listed`);
    for (const node of found) {
      const head = file.text.slice(node.getStart(), node.members ? node.members.pos - 1 : node.end);
      console.log(`${name.text}\t${flat(head).trim()}`);
      for (const member of node.members?.filter(isPublic) ?? []) {
        console.log(`${name.text}${member.name ? `.${member.name.getText()}` : ""}\t${flat(member.getText())}`);
      }
    }
  }
}
