#include "paddock/model/address.h"

#include <arpa/inet.h>
#include <ctype.h>

#define V4_OFFSET 12
#define V4_BITS 96
#define LABEL_MAX 63

#define PRIVATE "a private address"
#define LINK_LOCAL "a link-local address"
#define MULTICAST "a multicast address"
#define RESERVED "a reserved address"

/* From IANA's registries of special-purpose addresses. */
static const struct {
	const char *subnet, *what;
} specials[] = {
	{ "0.0.0.0/8", RESERVED },	  { "10.0.0.0/8", PRIVATE },
	{ "100.64.0.0/10", PRIVATE },	  { "168.63.129.16", "a cloud's own service address" },
	{ "169.254.0.0/16", LINK_LOCAL }, { "172.16.0.0/12", PRIVATE },
	{ "192.0.0.0/24", RESERVED },	  { "192.0.2.0/24", RESERVED },
	{ "192.88.99.0/24", RESERVED },	  { "192.168.0.0/16", PRIVATE },
	{ "198.18.0.0/15", RESERVED },	  { "198.51.100.0/24", RESERVED },
	{ "203.0.113.0/24", RESERVED },	  { "224.0.0.0/4", MULTICAST },
	{ "240.0.0.0/4", RESERVED },	  { "2001::/23", RESERVED },
	{ "2001:db8::/32", RESERVED },	  { "3fff::/20", RESERVED },
	{ "fc00::/7", PRIVATE },	  { "fe80::/10", LINK_LOCAL },
	{ "ff00::/8", MULTICAST },
};

/* IPv6 ranges that a gateway turns into the IPv4 address within: NAT64 and 6to4. */
static const struct {
	const char *subnet;
	size_t offset;
} carriers[] = { { "64:ff9b::/96", V4_OFFSET }, { "2002::/16", 2 } };

const struct address address_v6_loopback = { .bytes[15] = 1 };

struct address address_of_v4(uint32_t number)
{
	struct address address = { .bytes = { [10] = 0xff, [11] = 0xff } };
	uint32_t ordered = htonl(number);

	memcpy(address.bytes + V4_OFFSET, &ordered, sizeof(ordered));
	return address;
}

bool address_is_v4(const struct address *address)
{
	return memcmp(address->bytes, address_of_v4(0).bytes, V4_OFFSET) == 0;
}

static uint32_t number_at(const struct address *address, size_t offset)
{
	uint32_t ordered;

	memcpy(&ordered, address->bytes + offset, sizeof(ordered));
	return ntohl(ordered);
}

uint32_t address_v4(const struct address *address)
{
	return number_at(address, V4_OFFSET);
}

union socket_address address_to_socket(const struct address *address, int port, int family)
{
	union socket_address name = { .v6 = { .sin6_family = (sa_family_t)family,
					      .sin6_port = htons((uint16_t)port) } };

	if (family == AF_INET)
		name.v4.sin_addr.s_addr = htonl(address_v4(address));
	else
		memcpy(&name.v6.sin6_addr, address->bytes, sizeof(address->bytes));
	return name;
}

bool address_from_socket(const union socket_address *name, struct address *address, int *port)
{
	*port = ntohs(name->v4.sin_port);
	if (name->any.sa_family == AF_INET6)
		memcpy(address->bytes, &name->v6.sin6_addr, sizeof(address->bytes));
	else
		*address = address_of_v4(ntohl(name->v4.sin_addr.s_addr));
	return name->any.sa_family == AF_INET || name->any.sa_family == AF_INET6;
}

bool address_parse(const char *text, struct address *address)
{
	size_t length = strlen(text);
	bool has_brackets = length > 2 && text[0] == '[' && text[length - 1] == ']';
	scoped_free char *bare = has_brackets ? xstrndup(text + 1, length - 2) : NULL;

	*address = address_of_v4(0);
	return inet_pton(AF_INET, text, address->bytes + V4_OFFSET) == 1 ||
	       inet_pton(AF_INET6, bare ? bare : text, address->bytes) == 1;
}

const char *address_format(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
	if (address_is_v4(address))
		return inet_ntop(AF_INET, address->bytes + V4_OFFSET, text, ADDRESS_TEXT_SIZE);
	return inet_ntop(AF_INET6, address->bytes, text, ADDRESS_TEXT_SIZE);
}

static bool number_parse(const char *text, int most, int *number)
{
	size_t digits = strspn(text, "0123456789");

	if (digits == 0 || digits > 5 || text[digits])
		return false;
	*number = (int)strtol(text, NULL, 10);
	return *number <= most;
}

bool subnet_parse(const char *text, struct subnet *subnet)
{
	const char *slash = strchr(text, '/');
	scoped_free char *base = xstrndup(text, strcspn(text, "/"));
	int implied = strchr(base, ':') ? 0 : V4_BITS;

	subnet->bits = 128 - implied;
	if (!address_parse(base, &subnet->base) ||
	    (slash && !number_parse(slash + 1, subnet->bits, &subnet->bits)))
		return false;
	subnet->bits += implied;
	return true;
}

bool subnet_holds(const struct subnet *subnet, const struct address *address)
{
	size_t whole = (size_t)subnet->bits / 8;
	int rest = subnet->bits % 8;

	return memcmp(subnet->base.bytes, address->bytes, whole) == 0 &&
	       (rest == 0 ||
		(subnet->base.bytes[whole] ^ address->bytes[whole]) >> (8 - rest) == 0);
}

static bool lies_in(const struct address *address, const char *text)
{
	struct subnet subnet;

	return subnet_parse(text, &subnet) && subnet_holds(&subnet, address);
}

bool address_is_loopback(const struct address *address)
{
	if (address_is_v4(address))
		return address_v4(address) >> 24 == IN_LOOPBACKNET || address_v4(address) == 0;
	return subnet_holds(&(struct subnet){ .bits = 127 }, address);
}

const char *address_special(const struct address *address)
{
	if (address_is_loopback(address))
		return "a loopback address";
	for (size_t i = 0; i < ARRAY_LEN(carriers); i++) {
		struct address carried = address_of_v4(number_at(address, carriers[i].offset));

		if (lies_in(address, carriers[i].subnet))
			return address_special(&carried);
	}
	for (size_t i = 0; i < ARRAY_LEN(specials); i++)
		if (lies_in(address, specials[i].subnet))
			return specials[i].what;
	return address_is_v4(address) || lies_in(address, "2000::/3") ? NULL : RESERVED;
}

bool host_name_parse(const char *text, char name[HOST_NAME_SIZE])
{
	size_t length = strlen(text), label = 0;

	length -= length > 0 && text[length - 1] == '.';
	if (length >= HOST_NAME_SIZE)
		return false;
	for (size_t i = 0; i < length; i++) {
		unsigned char letter = (unsigned char)text[i];

		if (letter == '.' ? label == 0 :
				    letter > 0x7f || (!isalnum(letter) && !strchr("-_", letter)))
			return false;
		label = letter == '.' ? 0 : label + 1;
		if (label > LABEL_MAX)
			return false;
		name[i] = (char)tolower(letter);
	}
	name[length] = '\0';
	return label > 0;
}

int host_entry_parse(const char *text, char name[HOST_NAME_SIZE], struct address *address,
		     struct error *err)
{
	const char *colon = strchr(text, ':');
	scoped_free char *typed = xstrndup(text, strcspn(text, ":"));

	if (!colon || !host_name_parse(typed, name) || !address_parse(colon + 1, address))
		return error_set(
			err,
			"\"%s\" is not a name with an address; write one like db.test:10.0.0.5",
			text);
	return 0;
}

int port_parse(const char *text, int *port, struct error *err)
{
	if (!number_parse(text, UINT16_MAX, port) || *port == 0)
		return error_set(err, "\"%s\" is not a port; write a number from 1 to 65535", text);
	return 0;
}

int publication_parse(const char *text, struct publication *publication, struct error *err)
{
	const char *colon = strchr(text, ':');
	scoped_free char *first = xstrndup(text, strcspn(text, ":"));

	if (!number_parse(first, UINT16_MAX, &publication->host_port) ||
	    port_parse(colon ? colon + 1 : text, &publication->port, err) < 0)
		return error_set(err,
				 "\"%s\" is not [HOSTPORT:]PORT; write one like 3000 or 8080:3000, "
				 "which is bound on the host's loopback only",
				 text);
	return 0;
}

char *endpoint_format(const char *host, int port)
{
	return strchr(host, ':') ? xasprintf("[%s]:%d", host, port) :
				   xasprintf("%s:%d", host, port);
}
