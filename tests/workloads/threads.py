"""A threaded Python script. Prints each thread's id and the pages that it touched."""

import mmap
import threading

touched: dict[int, int] = {}


def work(pages: int) -> None:
    with mmap.mmap(-1, pages * mmap.PAGESIZE) as memory:
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1
    touched[threading.get_native_id()] = pages


threads = [threading.Thread(target=work, args=(1000 * n,)) for n in range(1, 7)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
for tid, pages in touched.items():
    print(tid, pages)
