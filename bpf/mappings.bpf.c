// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Describes executable mappings: those already there, and the file behind one of our own pins. */
#include "path.h"
#include "task.h"

SEC("iter/task_vma")
int scan_mappings(struct bpf_iter__task_vma *context)
{
	struct task_struct *task = context->task;
	struct vm_area_struct *vma = context->vma;

	if (!task || !vma || !(vma->vm_flags & VM_EXEC))
		return 0;

	struct scratch *scratch = get_scratch(SCRATCH_SCAN);
	struct file *file = BPF_CORE_READ(vma, vm_file);
	__u32 tid = task_tid(task);

	if (!scratch || !task_marks_of(task, tid))
		return 0;
	scratch->file = (struct file_event){
		.event = event_now(EVENT_VMA, EVENT_FROM_SCAN),
		.pid = task_pid(task),
		.tid = tid,
		.start = vma->vm_start,
		.end = vma->vm_end,
		.offset = vma->vm_pgoff << settings.page_shift,
	};
	scratch->used = sizeof(scratch->file);
	if (file)
		describe_file(scratch, file, root_of(task));
	else if (vma->vm_start == (__u64)BPF_CORE_READ(vma, vm_mm, context.vdso))
		scratch->file.event.flags |= EVENT_VDSO;
	send_scratch(scratch, scratch->used, false);
	pace_iterator(context->meta);
	return 0;
}

/*
 * Run by the recorder on its own descriptors: a file, the root that it was seen from (or -1 for
 * the recorder's), and the address at which the recorder has mapped it. Only a mapping shows which
 * layer an overlayfs file comes from after a copy-up.
 */
SEC("raw_tp")
int describe_pin(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scratch *scratch = get_scratch(SCRATCH_DESCRIBE);
	struct file *file = file_of_fd(task, context->args[0]);
	struct file *root = file_of_fd(task, context->args[1]);
	struct vm_area_struct *vma =
		(void *)find_vma((__u64)BPF_CORE_READ(task, mm), context->args[2]);

	if (!scratch || !file)
		return 1;
	scratch->file.event = event_now(EVENT_VMA, 0);
	describe_file(scratch, vma ? BPF_CORE_READ(vma, vm_file) : layer_file_of(file),
		      root ? &root->f_path : root_of(task));
	scratch->file.event.size = scratch->used;
	return 0;
}
