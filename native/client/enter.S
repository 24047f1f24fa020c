// Every export jumps here with its number in r11. The arguments stay as the caller left them: hipsan knows their types.
  .text
  .globl hipsan_enter
  .type hipsan_enter, @function
hipsan_enter:
  .cfi_startproc
  sub $56, %rsp
  .cfi_adjust_cfa_offset 56
  mov %rdi, 0(%rsp)
  mov %rsi, 8(%rsp)
  mov %rdx, 16(%rsp)
  mov %rcx, 24(%rsp)
  mov %r8, 32(%rsp)
  mov %r9, 40(%rsp)
  mov %r11d, %edi
  mov %rsp, %rsi
  lea 64(%rsp), %rdx
  call enter
  add $56, %rsp
  .cfi_adjust_cfa_offset -56
  ret
  .cfi_endproc
  .size hipsan_enter, . - hipsan_enter

  .section .note.GNU-stack, "", @progbits
