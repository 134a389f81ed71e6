// HIP's vectors and dim3.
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

template <class Element, int count> using HIP_vector_type = __ws_vector<Element, count>;

#define __WS_VECTORS(name, Element)                                                            \
    using name##1 = __ws_vector<Element, 1>;                                                   \
    using name##2 = __ws_vector<Element, 2>;                                                   \
    using name##3 = __ws_vector<Element, 3>;                                                   \
    using name##4 = __ws_vector<Element, 4>;                                                   \
    __WS_BOTH constexpr name##1 make_##name##1(Element x) { return name##1{x}; }                   \
    __WS_BOTH constexpr name##2 make_##name##2(Element x, Element y) { return {x, y}; }            \
    __WS_BOTH constexpr name##3 make_##name##3(Element x, Element y, Element z) { return {x, y, z}; }\
    __WS_BOTH constexpr name##4 make_##name##4(Element x, Element y, Element z, Element w) {       \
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
#define __WS_STEP(op, by)                                                                      \
    __WS_ON_VECTORS __WS_VECTOR &operator op(__WS_VECTOR &a) { return a += by; }               \
    __WS_ON_VECTORS __WS_VECTOR operator op(__WS_VECTOR &a, int) {                             \
        __WS_VECTOR old = a;                                                                   \
        return op a, old;                                                                      \
    }
__WS_STEP(++, 1) __WS_STEP(--, -1)
__WS_ON_VECTORS __WS_VECTOR operator+(__WS_VECTOR a) { return a; }
__WS_ON_VECTORS __WS_VECTOR operator-(__WS_VECTOR a) { return __WS_ZIP(a, a, -left); }
__WS_ON_VECTORS __WS_VECTOR operator~(__WS_VECTOR a) { return __WS_ZIP(a, a, ~left); }
__WS_ON_VECTORS bool operator==(__WS_VECTOR a, __WS_VECTOR b) {
    bool equal = true;
    __ws_zip(a, b, [&](Element left, Element right) { return equal &= left == right; });
    return equal;
}
__WS_ON_VECTORS bool operator!=(__WS_VECTOR a, __WS_VECTOR b) { return !(a == b); }
#define __WS_WITH_SCALAR(op)                                                                       \
    __WS_ON_VECTORS bool operator op(__WS_VECTOR a, __WS_SCALAR b) { return a op __WS_VECTOR(b); } \
    __WS_ON_VECTORS bool operator op(__WS_SCALAR a, __WS_VECTOR b) { return b op a; }
__WS_WITH_SCALAR(==) __WS_WITH_SCALAR(!=)

struct dim3 {
    uint x, y, z;
    __WS_BOTH constexpr dim3(uint x = 1, uint y = 1, uint z = 1) : x(x), y(y), z(z) {}
};
