#include "paddock/logview/source.h"

#include "paddock/base/fd.h"

#include <sys/stat.h>

void source_read(const struct log_source *source, const struct query *query,
		 struct log_reader *reader)
{
	log_reader_open(reader, fd_dup(source->fd));
	log_reader_seek(reader, 0, 0);
	reader->needle = query_needle(query);
	reader->pauses = true;
}

int sources_progress(const struct log_source *sources, size_t count, int64_t done)
{
	int64_t all = 1;
	struct stat info;

	for (size_t i = 0; i < count; i++)
		all += fstat(sources[i].fd, &info) == 0 ? info.st_size : 0;
	return (int)MIN(done * 100 / all, 99);
}
