// The only code from which a thread that `watch.c` guards may make system calls.
#include <sys/syscall.h>

.macro function name
  .globl \name
  .hidden \name
\name:
.endm

.text
function exempt_start

// Takes a call's number and five arguments. A sixth is 0.
function exempt_call
  mov %rdi, %rax
  mov %rsi, %rdi
  mov %rdx, %rsi
  mov %rcx, %rdx
  mov %r8, %r10
  mov %r9, %r8
  xor %r9d, %r9d
  syscall
  ret

// Makes a call that was turned away, and goes on at %rcx. The red zone is the caller's.
function exempt_repeat
  .cfi_startproc
  .cfi_def_cfa %rsp, 0
  .cfi_register %rip, %rcx
  lea -128(%rsp), %rsp
  .cfi_adjust_cfa_offset 128
  push %rcx
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %rip, 0
  syscall
  pop %rcx
  .cfi_adjust_cfa_offset -8
  .cfi_register %rip, %rcx
  lea 128(%rsp), %rsp
  .cfi_adjust_cfa_offset -128
  jmp *%rcx
  .cfi_endproc
  nop

// Unwinders know the end of a signal handler by these very bytes.
function exempt_signal_return
  movq $SYS_rt_sigreturn, %rax
  syscall
  nop

function exempt_end

.section .note.GNU-stack, "", @progbits
