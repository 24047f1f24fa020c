/** Ends a command with its message, no stack trace, and `EXIT_CANNOT_RUN`. */
export class UserError extends Error {}
