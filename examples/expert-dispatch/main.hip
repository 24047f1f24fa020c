// Routes a few rounds of tokens through experts on all ranks, and compares the results with the host's.
#include <random>

#include "kernels.h"

constexpr int kRounds = 2;
constexpr int kCombines = 8;  // Back to back in each round, as in a benchmark's loop.

// All numbers are small multiples of 1/8, so their sums are exact in any order.
static std::vector<Token> make_tokens(int round, int rank, int ranks) {
  std::minstd_rand random(1 + round * kMaxRanks + rank);
  std::vector<Token> tokens(kTokens);
  for (Token& token : tokens) {
    for (int& expert : token.experts) expert = random() % (ranks * kExpertsPerRank);
    for (float& weight : token.weights) weight = (1 + random() % 8) / 8.0f;
    for (float& value : token.values) value = int(random() % 129 - 64) / 8.0f;
  }
  return tokens;
}

static unsigned tokens_bound_for(int rank, int round, int ranks) {
  unsigned count = 0;
  for (int sender = 0; sender < ranks; ++sender) {
    for (const Token& token : make_tokens(round, sender, ranks)) {
      count += std::any_of(token.experts, token.experts + kChoices, [&](int e) { return e / kExpertsPerRank == rank; });
    }
  }
  return count;
}

static void check_results(int rank, const std::vector<Token>& tokens, const std::vector<float>& results) {
  for (int i = 0; i < kTokens * kHidden; ++i) {
    const Token& token = tokens[i / kHidden];
    float expected = 0;
    for (int choice = 0; choice < kChoices; ++choice) {
      expected += token.weights[choice] * gain_of(token.experts[choice]) * token.values[i % kHidden];
    }
    if (results[i] != expected) fail("rank %d, token %d: %g, not %g", rank, i / kHidden, results[i], expected);
  }
}

static void run_round(int round, const Ranks& ranks) {
  const std::vector<Token> tokens = make_tokens(round, ranks.rank, ranks.size);
  const DeviceArray<Token> input(tokens);
  const DeviceArray<float> results(kTokens * kHidden);

  dispatch<<<kBlocks, kThreads>>>(ranks, input.data());
  apply_experts<<<kBlocks, kThreads>>>(ranks);
  for (int call = 0; call < kCombines; ++call) {
    combine<<<kBlocks, kThreads>>>(ranks, results.data(), has_bug("deadlock"));
  }
  CHECK(hipGetLastError());

  check_results(ranks.rank, tokens, results.download());
  unsigned received;
  CHECK(hipMemcpy(&received, &ranks.own()->received, sizeof(received), hipMemcpyDeviceToHost));
  const unsigned expected = tokens_bound_for(ranks.rank, round, ranks.size);
  if (received != expected) fail("rank %d received %u tokens, not %u", ranks.rank, received, expected);
}

static void run_rank(int rank, int ranks) {
  const Group world("world", rank, ranks);
  const Windows<Window> windows(world);
  for (int round = 0; round < kRounds; ++round) run_round(round, windows.range());
  world.barrier();
  if (rank != 0) return;
  std::printf("%s windows in a reservation of %zu GiB\n", has_uncached_memory() ? "uncached" : "pinned",
              windows.reserved_bytes() >> 30);
  std::printf("%d rounds of dispatch and combine are right on %d ranks\n", kRounds, ranks);
}

int main(int argc, char** argv) {
  choose_bug(argc, argv, {"deadlock", "api-error"});
  return run_ranks(run_rank);
}
