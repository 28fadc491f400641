; What the programs need of the host beyond its C library.

declare i64 @write(i32, ptr, i64)

; Rounds to nearest even. Only a recent libgcc has this routine.
define half @__truncsfbf2(float %value) {
  %bits = bitcast float %value to i32
  %upper = lshr i32 %bits, 16
  %odd = and i32 %upper, 1
  %bias = add i32 %odd, 32767
  %sum = add i32 %bits, %bias
  %rounded = lshr i32 %sum, 16
  %is_nan = fcmp uno float %value, %value
  ; The back end moves a bfloat by way of float, so a NaN that came from one must keep its bits.
  %lower = trunc i32 %bits to i16
  %is_cut = icmp ne i16 %lower, 0
  %nan = select i1 %is_cut, i32 32704, i32 %upper
  %chosen = select i1 %is_nan, i32 %nan, i32 %rounded
  %short = trunc i32 %chosen to i16
  ; A half travels in the same register, and passing one calls no conversion.
  %result = bitcast i16 %short to half
  ret half %result
}
