// CuPy compiles with -ftz=true, which flushes float32 denormals and leaves float64 alone. The launcher can set x86's
// flush bits in MXCSR, but they apply to both types. So each float64 operation clears them while it runs.
#pragma once

// An assembler macro replaces each float64 instruction. {load} changes no result, and keeps the macro from recursing.
// It keeps the modes in the red zone, which -mno-red-zone leaves free.
asm(R"(
.irp name, add, sub, mul, div, sqrt, min, max, comi, ucomi, cmpeq, cmpneq, cmplt, cmple, cmpnlt, cmpnle
.macro \name\()sd operands:vararg
  stmxcsr -4(%rsp)
  movl $0x1f80, -8(%rsp)
  ldmxcsr -8(%rsp)
  {load} \name\()sd \operands
  ldmxcsr -4(%rsp)
.endm
.endr
)");

namespace host_cuda {

// Zero for a float32 denormal if the launcher flushes them. Otherwise x.
template <class T>
T flushed(T x) {
  if constexpr (__is_same(T, float)) asm volatile("mulss %1, %0" : "+x"(x) : "x"(1.0f));
  return x;
}

// Calls a library function, which expects IEEE arithmetic, and flushes only its arguments and result.
template <class Result, class... A>
Result call_unflushed(Result (*function)(A...), A... arguments) {
  ((arguments = flushed(arguments)), ...);
  unsigned mode = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(0x1f80);
  Result result = function(arguments...);
  __builtin_ia32_ldmxcsr(mode);
  return flushed(result);
}

}  // namespace host_cuda
