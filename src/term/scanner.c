#include "paddock/term/scanner.h"

#include "paddock/base/mem.h"

#define CANCEL '\030'
#define SUBSTITUTE '\032'
#define VALUE_MAX 9999999

static void read_csi(const char *at, struct sequence *found)
{
	*found = (struct sequence){ SEQUENCE_CSI, .count = 1 };
	if (*at >= '<' && *at <= '?')
		found->prefix = *at++;
	for (; *at >= '0' && *at <= ';'; at++) {
		int *value = &found->values[found->count - 1];

		if (*at <= '9')
			*value = MIN(*value * 10 + (*at - '0'), VALUE_MAX);
		else if (found->count == SEQUENCE_VALUES_MAX)
			break;
		else
			found->joined |= (uint32_t)(*at == ':') << found->count++;
	}
	if (*at >= ' ' && *at < '0')
		found->middle = *at++;
	found->final = *at;
	if (*at < '@')
		found->kind = SEQUENCE_NONE;
}

static void hold(struct scanner *scanner, char byte)
{
	if (scanner->length < sizeof(scanner->held) - 1)
		scanner->held[scanner->length++] = byte;
	scanner->held[scanner->length] = '\0';
}

static bool starts_string(char byte)
{
	return byte == ']' || byte == 'P' || byte == '_' || byte == '^' || byte == 'X';
}

/* Says whether the byte ends the sequence. */
static bool take(struct scanner *scanner, unsigned char byte, struct sequence *found)
{
	const char opener = scanner->held[1]; /* NUL until there is one */

	if (byte == CANCEL || byte == SUBSTITUTE)
		return true;
	if (opener == ']' && (byte == '\a' || byte == ESCAPE))
		*found = (struct sequence){ SEQUENCE_OSC, .text = scanner->held + 2 };
	if (byte == ESCAPE || (opener == ']' && byte == '\a'))
		return true;
	if (byte < ' ' || byte == 0x7f)
		return false;
	hold(scanner, (char)byte);
	if (starts_string(scanner->held[1]) || (!opener && byte == '['))
		return false;
	if (byte < (opener == '[' ? '@' : '0'))
		return false;
	if (opener == '[')
		read_csi(scanner->held + 2, found);
	else if (scanner->length <= 3)
		*found = (struct sequence){ SEQUENCE_ESC, .middle = opener, .final = (char)byte };
	return true;
}

size_t scanner_next(struct scanner *scanner, const char *bytes, size_t length,
		    struct sequence *found)
{
	size_t at = 0;

	found->kind = SEQUENCE_NONE;
	if (scanner->length == 0 && *bytes != ESCAPE) {
		const char *end = memchr(bytes, ESCAPE, length);

		found->kind = SEQUENCE_TEXT;
		return end ? (size_t)(end - bytes) : length;
	}
	if (scanner->length == 0)
		hold(scanner, bytes[at++]);
	for (; at < length; at++) {
		if (!take(scanner, (unsigned char)bytes[at], found))
			continue;
		scanner->length = 0;
		return at + (bytes[at] != ESCAPE);
	}
	return length;
}
