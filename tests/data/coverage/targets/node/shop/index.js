// Comments and blank lines do not count.
function price(count) {
  let total = 0;

  for (let step = 0; step < 400; step++) {
    if (step < count) {
      total += step;
    } else if (step > 500) {
      break;
    }
  }
  switch (count) {
    case 0:
      return "nöne 🛒";
    case 1:
      return "one";
    default:
      return `${total}`;
  }
}

exports.answer = async (path, query) => {
  if (path === "/price") {
    return price(Number(query));
  }
  if (path === "/late") {
    const { greet } = await import("./late.mjs");
    return greet(query);
  }
  return "up";
};
