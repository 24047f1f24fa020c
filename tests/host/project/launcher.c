// Runs the scenarios that its arguments name, in order.
void scenario(const char *name);

int main(int count, char **arguments) {
  for (int at = 1; at < count; at++) scenario(arguments[at]);
  return 0;
}
