// HIP's vectors, dim3 and 16-bit floats.
#pragma clang system_header

// A vector of two or four elements is aligned to its size.
template <class Element, int count> struct __ws_vector;
template <class Element> struct __ws_vector<Element, 1> {
    Element x;
};
template <class Element> struct alignas(2 * sizeof(Element)) __ws_vector<Element, 2> {
    Element x, y;
};
template <class Element> struct __ws_vector<Element, 3> {
    Element x, y, z;
};
template <class Element> struct alignas(4 * sizeof(Element)) __ws_vector<Element, 4> {
    Element x, y, z, w;
};

#define __WS_VECTORS(name, Element)                                                            \
    using name##1 = __ws_vector<Element, 1>;                                                   \
    using name##2 = __ws_vector<Element, 2>;                                                   \
    using name##3 = __ws_vector<Element, 3>;                                                   \
    using name##4 = __ws_vector<Element, 4>;                                                   \
    __WS_BOTH name##1 make_##name##1(Element x) { return {x}; }                                \
    __WS_BOTH name##2 make_##name##2(Element x, Element y) { return {x, y}; }                  \
    __WS_BOTH name##3 make_##name##3(Element x, Element y, Element z) { return {x, y, z}; }    \
    __WS_BOTH name##4 make_##name##4(Element x, Element y, Element z, Element w) {             \
        return {x, y, z, w};                                                                   \
    }
__WS_VECTORS(char, signed char) __WS_VECTORS(uchar, uchar)
__WS_VECTORS(short, short) __WS_VECTORS(ushort, ushort)
__WS_VECTORS(int, int) __WS_VECTORS(uint, uint)
__WS_VECTORS(long, long) __WS_VECTORS(ulong, ulong)
__WS_VECTORS(longlong, long long) __WS_VECTORS(ulonglong, __ws_ull)
__WS_VECTORS(float, float) __WS_VECTORS(double, double)

template <class Element> struct __ws_same {
    using type = Element;
};
#define __WS_ON_VECTORS template <class Element, int count> __WS_BOTH
#define __WS_VECTOR __ws_vector<Element, count>
#define __WS_SCALAR typename __ws_same<Element>::type

template <class Element, int count, class Function>
__WS_BOTH __WS_VECTOR __ws_zip(__WS_VECTOR a, __WS_VECTOR b, Function function) {
    a.x = function(a.x, b.x);
    if constexpr (count > 1) a.y = function(a.y, b.y);
    if constexpr (count > 2) a.z = function(a.z, b.z);
    if constexpr (count > 3) a.w = function(a.w, b.w);
    return a;
}

#define __WS_ZIP(a, b, value) __ws_zip(a, b, [=](Element left, Element right) { return value; })
#define __WS_OPERATOR(op)                                                                      \
    __WS_ON_VECTORS __WS_VECTOR operator op(__WS_VECTOR a, __WS_VECTOR b) {                    \
        return __WS_ZIP(a, b, left op right);                                                  \
    }                                                                                          \
    __WS_ON_VECTORS __WS_VECTOR operator op(__WS_VECTOR a, __WS_SCALAR b) {                    \
        return __WS_ZIP(a, a, left op b);                                                      \
    }                                                                                          \
    __WS_ON_VECTORS __WS_VECTOR operator op(__WS_SCALAR a, __WS_VECTOR b) {                    \
        return __WS_ZIP(b, b, a op right);                                                     \
    }                                                                                          \
    template <class Element, int count, class Other>                                           \
    __WS_BOTH __WS_VECTOR &operator op##=(__WS_VECTOR &a, Other b) {                           \
        return a = a op b;                                                                     \
    }
__WS_OPERATOR(+) __WS_OPERATOR(-) __WS_OPERATOR(*) __WS_OPERATOR(/) __WS_OPERATOR(%)
__WS_OPERATOR(&) __WS_OPERATOR(|) __WS_OPERATOR(^) __WS_OPERATOR(<<) __WS_OPERATOR(>>)
__WS_ON_VECTORS __WS_VECTOR operator-(__WS_VECTOR a) { return __WS_ZIP(a, a, -left); }
__WS_ON_VECTORS __WS_VECTOR operator~(__WS_VECTOR a) { return __WS_ZIP(a, a, ~left); }
__WS_ON_VECTORS bool operator==(__WS_VECTOR a, __WS_VECTOR b) {
    bool equal = true;
    __ws_zip(a, b, [&](Element left, Element right) { return equal &= left == right; });
    return equal;
}
__WS_ON_VECTORS bool operator!=(__WS_VECTOR a, __WS_VECTOR b) { return !(a == b); }

struct dim3 {
    uint x, y, z;
    __WS_BOTH constexpr dim3(uint x = 1, uint y = 1, uint z = 1) : x(x), y(y), z(z) {}
};

// The compiler's own 16-bit floats, which have all the operators and conversions.
using __half = _Float16;
using half = __half;
using __half2 = __half __attribute__((ext_vector_type(2)));
using half2 = __half2;
using __hip_bfloat16 = __bf16;
using __hip_bfloat162 = __bf16 __attribute__((ext_vector_type(2)));
