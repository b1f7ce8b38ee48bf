/* Linked like arm64's vmlinux: _text starts .head.text, 64 KiB before .text. Never run. */

__attribute__((section(".head.text"))) void _text(void);
void _text(void)
{
}

__attribute__((noinline)) static int copy_page(volatile int *page)
{
	for (int i = 0; i < 1024; i++)
		page[i] = page[i + 1024];
	return page[0];
}

int vfs_read(int *page);
int vfs_read(int *page)
{
	return page ? copy_page(page) + 1 : -1;
}
