// The error and gamma functions. wavesim_math.h includes this.
#pragma clang system_header

// erf x for |x| up to 1, by its series.
__WS_INLINE double __ws_erf_near(double x) {
    double tail = 0;
#pragma unroll
    for (int n = 19; n >= 1; n--)
        tail = ((double)1 / (2 * n + 1) - tail) * (x * x) * ((double)1 / n);
    return M_2_SQRTPI * __builtin_fma(-x, tail, x);
}

// e^(x^2) erfc x for x from 1, by its continued fraction, which needs more terms the smaller x is.
__WS_INLINE double __ws_erfc_scaled(double x) {
    double base = 2 * x * x + 1, tail = 0;
    for (int n = 8 + (int)(110 / (x * x)); n >= 1; n--)
        tail = 2 * n * (2 * n - 1) / (base + 4 * n - tail);
    return M_2_SQRTPI * x / (base - tail);
}

__WS_INLINE double __ws_erfc_far(double x) {
    if (!(x < 28)) return x > 0 ? 0 : x;
    return __ws_exp_scaled(__ws_mul(__ws_pair(-x, 0), __ws_pair(x, 0)), 0) * __ws_erfc_scaled(x);
}

__WS_INLINE double __ws_erf(double x) {
    double a = __builtin_fabs(x);
    return __builtin_copysign(a < 1 ? __ws_erf_near(a) : 1 - __ws_erfc_far(a), x);
}

__WS_INLINE double __ws_erfc(double x) {
    if (__builtin_fabs(x) < 1) return 1 - __ws_erf_near(x);
    double far = __ws_erfc_far(__builtin_fabs(x));
    return x < 0 ? 2 - far : far;
}

// In the tail erfc magnifies the rounding of x / sqrt 2, so the exponent comes from x itself.
__WS_INLINE double __ws_normcdf(double x) {
    double scaled = -x * M_SQRT1_2;
    if (!(scaled > 1 && scaled < 28)) return __ws_erfc(scaled) / 2;
    __ws_wide exponent = __ws_mul(__ws_pair(x, 0), __ws_pair(-x / 2, 0));
    return __ws_exp_scaled(exponent, -1) * __ws_erfc_scaled(scaled);
}

// Newton's method: on erf, and from x = 1 on ln erfc, which is nearly a parabola.
__WS_INLINE double __ws_erfinv(double y) {
    double size = __builtin_fabs(y), depth = -__ws_log1p(-size);
    if (!(size < 1)) return size == 1 ? y * HUGE_VAL : NAN;
    double x = size < 0.5 ? size : __builtin_sqrt(depth);
    for (int step = 0; step < 7; step++) {
        if (x < 1) {
            x += (size - __ws_erf_near(x)) * __ws_exp(x * x) / M_2_SQRTPI;
        } else {
            double scaled = __ws_erfc_scaled(x);
            x += (__builtin_fma(-x, x, depth) + __ws_log(scaled)) * scaled / M_2_SQRTPI;
        }
    }
    return __builtin_copysign(x, y);
}

#define __WS_LOG_ROOT_2_PI \
    __ws_pair(__WS_DOUBLE(0x1.d67f1c864beb5p-1), -__WS_DOUBLE(0x1.65b5a1b7ff5dfp-55))

__WS_INLINE __ws_wide __ws_minus(__ws_wide a) { return __ws_pair(-a.hi, -a.lo); }

__WS_INLINE __ws_wide __ws_log_of_wide(__ws_wide a) {
    return __ws_add(__ws_log_wide(a.hi), __ws_pair(a.lo / a.hi, 0));
}

// ln gamma(x) for a positive x: Stirling's series, after gamma(x) = gamma(x + 1) / x has led to 12.
__WS_INLINE __ws_wide __ws_log_gamma_right(double x) {
    __ws_wide z = __ws_pair(x, 0), passed = __ws_pair(1, 0);
    while (z.hi < 12) {
        z = __ws_add(z, __ws_pair(1, 0));
        passed = __ws_mul(passed, z);
    }
    double t = 1 / (z.hi * z.hi), tail = -(double)3617 / 122400;
    tail = ((tail * t + (double)1 / 156) * t - (double)691 / 360360) * t + (double)1 / 1188;
    tail = (((tail * t - (double)1 / 1680) * t + (double)1 / 1260) * t - (double)1 / 360) * t;
    __ws_wide log_z = __ws_log_of_wide(z);
    __ws_wide sum = __ws_mul(__ws_add(z, __ws_pair(0.5, 0)), __ws_add(log_z, __ws_pair(-1, 0)));
    sum = __ws_add(sum, __ws_pair(0.5, (tail + (double)1 / 12) / z.hi));
    sum = __ws_add(sum, __WS_LOG_ROOT_2_PI);  // so far, ln gamma(z + 1)
    return __ws_add(sum, __ws_minus(__ws_add(__ws_log_of_wide(passed), __ws_log_wide(x))));
}

// ln |gamma(x)| away from the poles, by gamma(x) gamma(-x) = -pi / (x sin pi x) on the left.
__WS_INLINE __ws_wide __ws_log_gamma(double x) {
    double size = __builtin_fabs(x);
    __ws_wide right = __ws_log_gamma_right(size);
    if (x > -0x1p-60) return right;
    __ws_wide factor = __ws_log_wide(size * __builtin_fabs(__ws_sinpi(x)) / M_PI);
    return __ws_minus(__ws_add(right, factor));
}

__WS_INLINE double __ws_lgamma(double x) {
    if (__ws_nan(x)) return x;
    if (x == 1 || x == 2) return 0;
    if (x == HUGE_VAL || (x <= 0 && __builtin_rint(x) == x)) return HUGE_VAL;
    return x > 0x1p100 ? x * (__ws_log(x) - 1) : __ws_log_gamma(x).hi;
}

__WS_INLINE double __ws_tgamma(double x) {
    if (x == 0) return 1 / x;
    if (__ws_nan(x) || (x < 0 && __builtin_rint(x) == x)) return NAN;
    double size = x > 200 ? HUGE_VAL : __ws_exp_scaled(__ws_log_gamma(x), 0);
    if (__builtin_rint(x) == x) return __builtin_rint(size);  // a factorial
    return x < 0 ? __builtin_copysign(size, __ws_sinpi(x)) : size;
}
