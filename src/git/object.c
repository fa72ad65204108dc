#include "paddock/git/object.h"

#include <nettle/base16.h>
#include <stdio.h>

#include "paddock/base/digest.h"

bool git_is_object_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return !text[length] && (length == 40 || length == 64);
}

void git_id_format(const unsigned char *id, size_t size, char hex[GIT_ID_SIZE])
{
	base16_encode_update(hex, size, id);
	hex[2 * size] = '\0';
}

void git_object_id(const char *type, const struct buf *bytes, bool is_sha256, char hex[GIT_ID_SIZE])
{
	uint8_t digest[DIGEST_MAX_BYTES];
	char header[32];

	snprintf(header, sizeof(header), "%s %zu", type, bytes->length);

	struct iovec parts[] = { { header, strlen(header) + 1 },
				 { (void *)buf_text(bytes), bytes->length } };
	size_t size = digest_parts(is_sha256 ? DIGEST_SHA256 : DIGEST_SHA1, parts, ARRAY_LEN(parts),
				   digest);

	git_id_format(digest, size, hex);
}
