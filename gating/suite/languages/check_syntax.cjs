// Fails if the input is not the source of the file that the argument names. Source that no parser here knows passes.
const vm = require("vm");

const file = process.argv[1];
const source = require("fs").readFileSync(0, "utf8").replace(/^\uFEFF/, "").replace(/^#!.*/, "");
const isTyped = /\.[cm]?tsx?$/.test(file);
const load = (name) => require(require.resolve(name, { paths: [file] }));

const asScript = () => vm.compileFunction(source, [], { filename: file });
const asModule = () => new vm.SourceTextModule(source);

function withBabel() {
  const plugins = ["decorators-legacy", /\.[cm]?ts$/.test(file) ? "" : "jsx"];
  plugins.push(isTyped ? ["typescript", { dts: /\.d\.[cm]?ts$/.test(file) }] : source.includes("@flow") && "flow");
  load("@babel/parser").parse(source, { sourceType: "module", plugins: plugins.filter(Boolean) });
}

function withTypeScript() {
  const ts = load("typescript");
  const [error] = ts.createSourceFile(file, source, ts.ScriptTarget.Latest).parseDiagnostics;
  if (error) throw new SyntaxError(ts.flattenDiagnosticMessageText(error.messageText, "\n"));
}

function errorOf(parse) {
  try {
    parse();
  } catch (error) {
    return error;
  }
}

// An error counts only if no parser accepts the source. A parser that is not installed has no say.
function judge(parsers) {
  const errors = parsers.map(errorOf);
  if (errors.every(Boolean)) return errors.find((error) => error.name === "SyntaxError");
}

function firstError() {
  if (isTyped) return judge([withTypeScript, withBabel]);
  const order = /^(import|export)\b/m.test(source) ? [asModule, asScript] : [asScript, asModule];
  const error = judge({ cjs: [asScript], mjs: [asModule] }[file.split(".").pop()] || order);
  const mayHaveADecorator = /Invalid or unexpected/.test(error) && /@\w/.test(source);
  const mayNeedACompiler = /token '?</.test(error) || mayHaveADecorator || source.includes("@flow");
  return error && mayNeedACompiler ? judge([withBabel, withTypeScript]) : error;
}

const error = firstError();
if (error) {
  console.log(error.stack.replace(/\n +at .*/g, "").replace(`${process.cwd()}/`, ""));
  process.exitCode = 1;
}
