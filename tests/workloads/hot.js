// Three functions that take time about 1:2:4, for node to compile.
function small(x) { for (let i = 0; i < 1e5; i++) x = (x * 31 + i) | 0; return x; }
function medium(x) { for (let i = 0; i < 2e5; i++) x = (x * 33 + i) | 0; return x; }
function large(x) { for (let i = 0; i < 4e5; i++) x = (x * 37 + i) | 0; return x; }

let x = 1;
while (process.cpuUsage().user < 700e3) x = large(medium(small(x)));
console.log(`map /tmp/perf-${process.pid}.map`);
