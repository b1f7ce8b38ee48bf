// Spends a second of CPU time in outerLoop -> hotFunction.
function hotFunction(state) {
  for (let turn = 0; turn < 1000000; turn++) state = (Math.imul(state, 31) + turn) | 0;
  return state;
}

function outerLoop() {
  let state = 1;
  while (process.cpuUsage().user < 1000000) state = hotFunction(state);
  return state;
}

outerLoop();
console.log(process.pid);
