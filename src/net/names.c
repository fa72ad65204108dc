#include "paddock/net/names.h"

#define RANGE_START 0xc6120000U
#define RANGE_SIZE 0x20000U
#define KEPT_MAX 4096U
#define FIRST_OFFSET KEPT_MAX /* well clear of the run's own subnet */

struct name_entry {
	char *name;
	uint32_t address;
};

struct address names_assign(struct names *names, const char *name)
{
	if (!names->entries)
		names->entries = xcalloc(KEPT_MAX, sizeof(*names->entries));
	for (uint32_t i = 0; i < KEPT_MAX && names->entries[i].name; i++)
		if (str_eq(names->entries[i].name, name))
			return address_of_v4(names->entries[i].address);

	struct name_entry *entry = &names->entries[names->given % KEPT_MAX];
	str_replace(&entry->name, name);
	entry->address = RANGE_START + FIRST_OFFSET + names->given++ % (RANGE_SIZE - FIRST_OFFSET);
	return address_of_v4(entry->address);
}

bool names_cover(const struct address *address)
{
	return address_is_v4(address) && address_v4(address) - RANGE_START < RANGE_SIZE;
}

const char *names_find(const struct names *names, const struct address *address)
{
	for (uint32_t i = 0; names->entries && names_cover(address) && i < KEPT_MAX; i++)
		if (names->entries[i].address == address_v4(address))
			return names->entries[i].name;
	return NULL;
}

void names_free(struct names *names)
{
	for (uint32_t i = 0; names->entries && i < KEPT_MAX; i++)
		free(names->entries[i].name);
	free(names->entries);
	*names = (struct names){ 0 };
}
