#include "editor.h"

#include "paddock/base/editor.h"

char *editor_edit(struct frame *frame, const char *text, struct error *err)
{
	frame_leave_terminal(frame);

	char *saved = editor_edit_text(text, err);
	frame_return_to_terminal(frame);
	return saved;
}
