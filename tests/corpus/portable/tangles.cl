#include "portable.h"

constant short steps[11] = {3, -9, 27, 81, -243, 729, 2187, -6561, 19683, 5, -7};

KERNEL {
    FIND_ROWS;
    uint a = in[0], b = in[1], fuel = 9 + same[0] % 4;
    ulong trail = 0;
    bool flag = a & 8;
    if (b & 1) goto middle;  // a loop with two entries
top:
    a = a * 33 + steps[b % 11];
    trail = trail * 3 + 1;
    if (a % 7 == 0) goto done;
middle:
    switch ((a ^ same[1]) % 6) {
    case 0: b += a;
    case 1: flag = !flag; break;
    case 2: for (uint i = 0; i < b % 4; i++) { if (in[i] & 16) continue; if (in[i] & 32) goto top2; a ^= in[i]; }
    case 4: trail ^= (ulong)b << 20; break;
    case 5: if (flag && same[2] & 1) { out[9] = a; return; }
    }
    b = b >> 1 | b << 31;
top2:
    if (--fuel) goto top;
done:
    PUT(a);
    PUT(b);
    PUT(trail);
    PUT(fuel * 2 + flag);
    for (uint i = 0; i < same[3] % 5; i++)
        if (same[4 + i] & 1 ? flag : a > b) out[10 + i] = steps[same[i] % 11];
}
