// Uses library.hip, under GoogleTest. Its arguments are a kernel's name and the modules to look in.
#include <gtest/gtest.h>

extern "C" {
int hipMalloc(void *pointer, size_t bytes), hipMemcpy(void *to, const void *from, size_t bytes, int kind);
int library_fill(void *values), library_launch(const char *name, char **paths);
void library_square(const float *from, float *to);
}

enum { DEVICE_TO_HOST = 2 };
static char **arguments;

static float *allocate() {
  float *values;
  hipMalloc(&values, 16);
  return values;
}

struct Sized : testing::TestWithParam<int> {};
TEST_P(Sized, Overruns) { library_fill(allocate()); }
INSTANTIATE_TEST_SUITE_P(Small, Sized, testing::Values(7));

TEST(Library, UsesUnwritten) {
  float *unwritten = allocate(), *first = allocate(), *second = allocate(), result;
  library_square(unwritten, first);
  hipMemcpy(&result, first, sizeof result, DEVICE_TO_HOST);
  library_square(unwritten, second);
  hipMemcpy(&result, second, sizeof result, DEVICE_TO_HOST);
}

TEST(Library, Launches) { library_launch(arguments[1], arguments + 2); }

int main(int count, char **given) {
  testing::InitGoogleTest(&count, arguments = given);
  return RUN_ALL_TESTS();
}
