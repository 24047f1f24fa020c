// Every export jumps here with its number in r11. The arguments stay as the caller left them: hipsan knows their types.
  .macro function name
  .globl \name
  .type \name, @function
\name:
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
  .endm

  .text
function hipsan_enter
.Lsaved:
  mov %rsp, %rsi
  lea 64(%rsp), %rdx
  call enter
  add $56, %rsp
  .cfi_adjust_cfa_offset -56
  ret
  .cfi_endproc
  .size hipsan_enter, . - hipsan_enter

// Goes on to the real function. If there is none, hipsan gets the call and reports that.
function hipsan_forward
  mov %edi, 48(%rsp)
  mov 56(%rsp), %rsi
  call find_hiprtc
  mov 48(%rsp), %edi
  test %rax, %rax
  jz .Lsaved
  mov 0(%rsp), %rdi
  mov 8(%rsp), %rsi
  mov 16(%rsp), %rdx
  mov 24(%rsp), %rcx
  mov 32(%rsp), %r8
  mov 40(%rsp), %r9
  add $56, %rsp
  .cfi_adjust_cfa_offset -56
  jmp *%rax
  .cfi_endproc
  .size hipsan_forward, . - hipsan_forward

  .section .note.GNU-stack, "", @progbits
