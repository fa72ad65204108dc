#include "paddock/git/change.h"

struct judge {
	const struct git_config *after;
	git_place_fn *is_safe;
	void *context;
};

static bool has_inert_key(const struct git_setting *setting)
{
	static const char *const of_branch[] = { "remote",	 "merge",	"rebase",
						 "pushremote",	 "description", "vscode-merge-base",
						 "gh-merge-base" };
	static const char *const of_remote[] = { "url", "pushurl", "fetch", "tagopt",
						 "gh-resolved" };

	if (!setting->subsection)
		return false;
	if (str_eq(setting->section, "branch"))
		return STR_INDEX(of_branch, setting->name) >= 0;
	return str_eq(setting->section, "remote") && STR_INDEX(of_remote, setting->name) >= 0;
}

/* Any other scheme, or "helper::address", makes git run a program of that name. */
static bool is_inert_address(const struct judge *judge, const char *address)
{
	static const char *const schemes[] = { "https://", "http://", "ssh://", "git://" };
	const char *file = str_after(address, "file://");
	size_t host = strcspn(address, ":/");

	if (address[0] == '-' || address[0] == '~' || strpbrk(address, "\n\r\t"))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(schemes); i++)
		if (str_after(address, schemes[i]))
			return address[strlen(schemes[i])] != '-';
	if (file)
		return file[0] == '/' && !strchr(file, '%') && judge->is_safe(judge->context, file);
	if (address[host] == ':')
		return address[host + 1] != ':' && !str_after(address + host, "://");
	return judge->is_safe(judge->context, address);
}

static bool names_a_remote(const struct git_config *config, const char *name)
{
	for (size_t i = 0; i < config->count; i++) {
		const struct git_setting *setting = &config->settings[i];

		if (setting->subsection && str_eq(setting->section, "remote") &&
		    str_eq(setting->subsection, name) && str_eq(setting->name, "url"))
			return true;
	}
	return false;
}

static bool has_inert_value(const struct judge *judge, const struct git_setting *setting)
{
	const char *value = setting->value ? setting->value : "";

	if (str_eq(setting->name, "url") || str_eq(setting->name, "pushurl"))
		return is_inert_address(judge, value);
	/* A branch's remote that is not one of the configured is taken for an address. */
	if (str_eq(setting->name, "remote") || str_eq(setting->name, "pushremote"))
		return str_eq(value, ".") || names_a_remote(judge->after, value) ||
		       is_inert_address(judge, value);
	return true;
}

static char *describe(const struct git_setting *setting)
{
	return xasprintf("%s%s%s.%s%s%s", setting->section, setting->subsection ? "." : "",
			 setting->subsection ? setting->subsection : "", setting->name,
			 setting->value ? " = " : "", setting->value ? setting->value : "");
}

static bool same_text(const char *one, const char *other)
{
	return one && other ? str_eq(one, other) : one == other;
}

static bool are_equal(const struct git_setting *one, const struct git_setting *other)
{
	return str_eq(one->name, other->name) && str_eq(one->section, other->section) &&
	       same_text(one->subsection, other->subsection) && same_text(one->value, other->value);
}

static size_t count_equal(const struct git_config *config, size_t end,
			  const struct git_setting *setting)
{
	size_t count = 0;

	for (size_t i = 0; i < end; i++)
		count += are_equal(&config->settings[i], setting);
	return count;
}

/* Lists the settings of `config` that `other` lacks. With a judge, they are new ones. */
static void list_extra(struct git_change *change, const struct git_config *config,
		       const struct git_config *other, const struct judge *judge)
{
	for (size_t i = 0; i < config->count; i++) {
		const struct git_setting *setting = &config->settings[i];

		if (count_equal(config, i, setting) < count_equal(other, other->count, setting))
			continue;

		scoped_free char *text = describe(setting);
		strv_adopt(&change->lines, xasprintf("%c %s", judge ? '+' : '-', text));
		change->is_inert &= has_inert_key(setting) &&
				    (!judge || has_inert_value(judge, setting));
	}
}

/* Git takes the name of a remote that has no address for a path. */
static bool takes_an_address_away(const struct git_config *old, const struct git_config *new)
{
	for (size_t i = 0; i < new->count; i++) {
		const char *name = new->settings[i].subsection;

		if (name && str_eq(new->settings[i].section, "remote") &&
		    names_a_remote(old, name) && !names_a_remote(new, name))
			return true;
	}
	return false;
}

/* The last value of a key wins, so order matters too. */
static char *other_keys_in_order(const struct git_config *config)
{
	struct buf text = { 0 };

	for (size_t i = 0; i < config->count; i++)
		if (!has_inert_key(&config->settings[i]))
			git_setting_format(&text, &config->settings[i]);
	return buf_take(&text);
}

bool git_compare(struct git_change *change, const char *before, const char *after,
		 git_place_fn *is_safe, void *context)
{
	scoped_git_config struct git_config old = { 0 };
	scoped_git_config struct git_config new = { 0 };

	*change = (struct git_change){ .is_inert = true };
	if (!git_config_parse(&old, before) || !git_config_parse(&new, after))
		return false;
	list_extra(change, &old, &new, NULL);
	list_extra(change, &new, &old, &(struct judge){ &new, is_safe, context });
	change->is_inert &= !takes_an_address_away(&old, &new);

	scoped_free char *old_order = other_keys_in_order(&old);
	scoped_free char *new_order = other_keys_in_order(&new);
	if (change->is_inert && !str_eq(old_order, new_order)) {
		strv_push(&change->lines, "the order of the settings, of which the last wins");
		change->is_inert = false;
	}
	return true;
}
