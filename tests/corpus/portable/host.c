// Runs a kernel on the host, a coroutine for each work-item so that barriers work.
#include <stdlib.h>
#include <ucontext.h>

enum { STACK = 1 << 16, MOST_ITEMS = 256 };
static ucontext_t scheduler, items[MOST_ITEMS];
static unsigned grid[3], block[3], group[3], item, finished;
static unsigned *arguments[3];

void test(unsigned *out, unsigned *in, unsigned *shared);

static unsigned axis(unsigned n, const unsigned *size, unsigned d) {
    return d == 0 ? n % size[0] : d == 1 ? n / size[0] % size[1] : n / size[0] / size[1];
}
unsigned host_local_id(unsigned d) { return axis(item, block, d); }
unsigned host_group_id(unsigned d) { return group[d]; }
unsigned host_local_size(unsigned d) { return block[d]; }
unsigned host_num_groups(unsigned d) { return grid[d]; }
void host_barrier(void) { swapcontext(&items[item], &scheduler); }

static void work_item(void) {
    test(arguments[0], arguments[1], arguments[2]);
    finished++;
}

void launch(const unsigned *sizes, unsigned *out, unsigned *in, unsigned *shared) {
    for (int d = 0; d < 3; d++) grid[d] = sizes[d], block[d] = sizes[3 + d];
    arguments[0] = out, arguments[1] = in, arguments[2] = shared;
    unsigned count = block[0] * block[1] * block[2];
    char *stacks = malloc(count * STACK);
    for (unsigned g = 0; g < grid[0] * grid[1] * grid[2]; g++) {
        for (int d = 0; d < 3; d++) group[d] = axis(g, grid, d);
        for (item = 0; item < count; item++) {
            getcontext(&items[item]);
            items[item].uc_stack = (stack_t){.ss_sp = stacks + item * STACK, .ss_size = STACK};
            items[item].uc_link = &scheduler;
            makecontext(&items[item], work_item, 0);
        }
        for (finished = 0; finished < count;)
            for (item = 0; item < count; item++) swapcontext(&scheduler, &items[item]);
    }
    free(stacks);
}
