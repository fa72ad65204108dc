#include "paddock/base/digest.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <unistd.h>

static void finish(struct sha256_ctx *context, char hex[DIGEST_TEXT_SIZE])
{
	uint8_t digest[SHA256_DIGEST_SIZE];

	sha256_digest(context, sizeof(digest), digest);
	base16_encode_update(hex, sizeof(digest), digest);
	hex[DIGEST_TEXT_SIZE - 1] = '\0';
}

void digest_bytes(const void *bytes, size_t length, char hex[DIGEST_TEXT_SIZE])
{
	struct sha256_ctx context;

	sha256_init(&context);
	sha256_update(&context, length, bytes);
	finish(&context, hex);
}

int digest_file(int fd, size_t limit, char hex[DIGEST_TEXT_SIZE])
{
	struct sha256_ctx context;
	uint8_t chunk[32768];
	ssize_t got;

	sha256_init(&context);
	for (size_t total = 0; (got = read(fd, chunk, sizeof(chunk))) > 0 && total < limit;
	     total += (size_t)got)
		sha256_update(&context, (size_t)got, chunk);
	finish(&context, hex);
	return got < 0 ? -1 : 0;
}
