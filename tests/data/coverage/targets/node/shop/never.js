exports.unused = (value) => {
  return value + 1;
};
