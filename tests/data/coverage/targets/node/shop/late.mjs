export async function greet(name) {
  // A sample is taken while this waits.
  await new Promise((resolve) => setTimeout(resolve, 1500));
  const neverCalled = () => {
    return "never";
  };
  if (!name) {
    return neverCalled();
  }
  return "hello";
}
