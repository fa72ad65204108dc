#include "paddock/sandbox/apparmor.h"

#include "paddock/base/embed.h"
#include "paddock/base/text.h"

#include <ctype.h>

EMBED(apparmor_template, "src/sandbox/apparmor.in");

/* As profiles are usually named: "usr.local.bin.paddock". Each copy of Paddock so has its own. */
static char *profile_name(const char *program)
{
	char *name = xstrdup(program + 1);

	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '-')
			*at = *at == '/' ? '.' : '_';
	return name;
}

char *apparmor_profile(const char *program)
{
	scoped_free char *name = profile_name(program);
	struct buf text = { 0 };

	for (const char *at = apparmor_template; *at;) {
		if (str_after(at, "@name@")) {
			buf_puts(&text, name);
			at += strlen("@name@");
		} else if (str_after(at, "@program@")) {
			/* To AppArmor these make a pattern, which would grant more than the one
			 * program. */
			for (const char *in = program; *in; in++)
				buf_printf(&text, "%s%c", strchr("\"\\*?[]{}^@", *in) ? "\\" : "",
					   *in);
			at += strlen("@program@");
		} else {
			buf_putc(&text, *at++);
		}
	}
	return buf_take(&text);
}

char *apparmor_cure(const char *program)
{
	scoped_free char *name = profile_name(program);
	scoped_strv struct strv words = { 0 };

	strv_push(&words, program);

	scoped_free char *quoted = text_command(&words);
	return xasprintf("%s doctor --apparmor-profile | sudo tee /etc/apparmor.d/%s && "
			 "sudo apparmor_parser -r /etc/apparmor.d/%s",
			 quoted, name, name);
}
