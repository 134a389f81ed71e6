// What our HIP headers need of <type_traits>.
#pragma clang system_header

#define __WS_BOTH __attribute__((host, device, always_inline)) inline
using __ws_ull = unsigned long long;

template <class Type> struct __ws_same {
    using type = Type;
};
template <class Type> using __ws_like = typename __ws_same<Type>::type;  // is never deduced
template <bool, class Type> struct __ws_when {};
template <class Type> struct __ws_when<true, Type> : __ws_same<Type> {};
template <bool condition, class Type = int>
using __ws_if = typename __ws_when<condition, Type>::type;

#define __WS_IF_NUMBER(Number) template <class Number, __ws_if<__is_arithmetic(Number)> = 0>
