/** What `attempt` gives, or `nothing` if it throws. */
export function orElse<T>(nothing: T, attempt: () => T): T {
  try {
    return attempt();
  } catch {
    return nothing;
  }
}
