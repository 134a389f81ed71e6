// HIP's vectors, dim3, and the types of its 16-bit floats.
#pragma clang system_header

// A vector of two or four elements is aligned to its size.
template <class Element, int count> struct __ws_elements;
template <class Element> struct __ws_elements<Element, 1> {
    Element x;
};
template <class Element> struct alignas(2 * sizeof(Element)) __ws_elements<Element, 2> {
    Element x, y;
};
template <class Element> struct __ws_elements<Element, 3> {
    Element x, y, z;
};
template <class Element> struct alignas(4 * sizeof(Element)) __ws_elements<Element, 4> {
    Element x, y, z, w;
};

template <class Type> struct __ws_same {
    using type = Type;
};
template <class Type> using __ws_like = typename __ws_same<Type>::type;  // is never deduced
template <bool, class Type> struct __ws_when {};
template <class Type> struct __ws_when<true, Type> : __ws_same<Type> {};
template <bool condition, class Type = int>
using __ws_if = typename __ws_when<condition, Type>::type;

// It is made of one value for each element, or of one for them all.
template <class Element, int count> struct __ws_vector : __ws_elements<Element, count> {
    using value_type = Element;
    __ws_vector() = default;
    template <class... Values, __ws_if<(count > 1) && sizeof...(Values) == count> = 0>
    __WS_BOTH constexpr __ws_vector(Values... values)
        : __ws_elements<Element, count>{static_cast<Element>(values)...} {}
    template <class Value, __ws_if<__is_convertible(Value, Element)> = 0>
    __WS_BOTH constexpr explicit __ws_vector(Value value) : __ws_elements<Element, count>{} {
        this->x = value;
        if constexpr (count > 1) this->y = value;
        if constexpr (count > 2) this->z = value;
        if constexpr (count > 3) this->w = value;
    }
    // `v = {0}` means zeros to everyone, unlike `v = {1}`, which stays an error.
    template <class Value, __ws_if<__is_convertible(Value, Element)> = 0>
    __WS_BOTH constexpr __ws_vector(Value value) __attribute__((enable_if(value == 0, "")))
        : __ws_vector(static_cast<Element>(value)) {}
    __WS_BOTH Element &operator[](size_t at) { return ((Element *)this)[at]; }
    __WS_BOTH const Element &operator[](size_t at) const { return ((const Element *)this)[at]; }
};

#define __WS_VECTORS(name, Element)                                                            \
    using name##1 = __ws_vector<Element, 1>;                                                   \
    using name##2 = __ws_vector<Element, 2>;                                                   \
    using name##3 = __ws_vector<Element, 3>;                                                   \
    using name##4 = __ws_vector<Element, 4>;                                                   \
    __WS_BOTH name##1 make_##name##1(Element x) { return name##1{x}; }                         \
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

#define __WS_ON_VECTORS template <class Element, int count> __WS_BOTH
#define __WS_VECTOR __ws_vector<Element, count>
#define __WS_SCALAR __ws_like<Element>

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

#define __WS_IF_NUMBER(Number) template <class Number, __ws_if<__is_arithmetic(Number)> = 0>

// A class, as in ROCm, because its <= and >= are not those of _Float16.
struct __half {
    _Float16 data;
    __half() = default;
    __WS_IF_NUMBER(Number) __WS_BOTH constexpr __half(Number x) : data(x) {}
    __WS_IF_NUMBER(Number) __WS_BOTH constexpr operator Number() const { return data; }
    __WS_IF_NUMBER(Number) __WS_BOTH operator Number() const volatile { return data; }
};
using __hip_bfloat16 = __bf16;

#define __WS_PAIR(Pair, Value, Native)                                                  \
    struct alignas(4) Pair {                                                            \
        using Packed = Native __attribute__((ext_vector_type(2)));                      \
        Value x, y;                                                                     \
        Pair() = default;                                                               \
        __WS_BOTH constexpr Pair(Value x, Value y) : x(x), y(y) {}                      \
        template <class Same, __ws_if<__is_same(Same, Packed)> = 0>                     \
        __WS_BOTH Pair(Same both) : x(both.x), y(both.y) {}                             \
        __WS_BOTH operator Packed() const { return __builtin_bit_cast(Packed, *this); } \
    };
__WS_PAIR(__half2, __half, _Float16)
__WS_PAIR(__hip_bfloat162, __bf16, __bf16)

// `Native` is the compiler's own type for the class.
#define __WS_SHORT_OPERATOR(Class, Native, op)                                             \
    __WS_BOTH Class operator op(Class a, Class b) { return (Native)a op(Native) b; }       \
    __WS_BOTH Class &operator op##=(Class &a, Class b) { return a = a op b; }
#define __WS_SHORT_OPERATORS(Class, Native)                                                \
    __WS_SHORT_OPERATOR(Class, Native, +) __WS_SHORT_OPERATOR(Class, Native, -)            \
    __WS_SHORT_OPERATOR(Class, Native, *) __WS_SHORT_OPERATOR(Class, Native, /)            \
    __WS_BOTH Class operator+(Class a) { return a; }                                       \
    __WS_BOTH Class operator-(Class a) { return -(Native)a; }                              \
    __WS_BOTH Class &operator++(Class &a) { return a += (Native)1; }                       \
    __WS_BOTH Class &operator--(Class &a) { return a -= (Native)1; }                       \
    __WS_BOTH Class operator++(Class &a, int) { Class old = a; return ++a, old; }          \
    __WS_BOTH Class operator--(Class &a, int) { Class old = a; return --a, old; }          \
    __WS_BOTH bool operator!=(Class a, Class b) { return !(a == b); }                      \
    __WS_BOTH bool operator>(Class a, Class b) { return b < a; }

// half's and half2's <= and >= are the opposites of > and <, so they hold for NaNs.
#define __WS_OPPOSITES(Class)                                        \
    __WS_BOTH bool operator<=(Class a, Class b) { return !(b < a); } \
    __WS_BOTH bool operator>=(Class a, Class b) { return !(a < b); }
#define __WS_OF_BOTH(Pair, op) \
    __WS_BOTH bool operator op(Pair a, Pair b) { return a.x op b.x && a.y op b.y; }
__WS_BOTH bool operator==(__half a, __half b) { return a.data == b.data; }
__WS_BOTH bool operator<(__half a, __half b) { return a.data < b.data; }
__WS_OF_BOTH(__half2, ==) __WS_OF_BOTH(__half2, <)
__WS_OPPOSITES(__half) __WS_OPPOSITES(__half2)
__WS_OF_BOTH(__hip_bfloat162, ==) __WS_OF_BOTH(__hip_bfloat162, <)
__WS_OF_BOTH(__hip_bfloat162, <=) __WS_OF_BOTH(__hip_bfloat162, >=)
__WS_SHORT_OPERATORS(__half, _Float16)
__WS_SHORT_OPERATORS(__half2, __half2::Packed)
__WS_SHORT_OPERATORS(__hip_bfloat162, __hip_bfloat162::Packed)

// With a plain number, which ROCm finds ambiguous, a half counts as a _Float16.
#define __WS_WITH_NUMBER(op)                                                                    \
    __WS_IF_NUMBER(Number) __WS_BOTH auto operator op(__half a, Number b) { return a.data op b; } \
    __WS_IF_NUMBER(Number) __WS_BOTH auto operator op(Number a, __half b) { return a op b.data; }
#define __WS_ONTO_NUMBER(op)                                                   \
    __WS_WITH_NUMBER(op) __WS_IF_NUMBER(Number)                                \
    __WS_BOTH Number &operator op##=(Number &a, __half b) { return a op##= b.data; }
__WS_ONTO_NUMBER(+) __WS_ONTO_NUMBER(-) __WS_ONTO_NUMBER(*) __WS_ONTO_NUMBER(/)
__WS_WITH_NUMBER(==) __WS_WITH_NUMBER(!=) __WS_WITH_NUMBER(<) __WS_WITH_NUMBER(>)
__WS_WITH_NUMBER(<=) __WS_WITH_NUMBER(>=)
