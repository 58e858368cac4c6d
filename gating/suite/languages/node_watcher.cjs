// Notes that a test file's process came to its end, or to an error that node:test reports. A test may end it sooner.
const { appendFileSync } = require("fs");

const file = process.argv[1];
const note = (event) => () => appendFileSync(`${__dirname}/processes`, JSON.stringify({ file, event }) + "\n");
if (file && process.env.NODE_TEST_CONTEXT) {
  note("began")();
  process.once("beforeExit", note("ended")).once("uncaughtExceptionMonitor", note("ended"));
}
