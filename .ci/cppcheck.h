/* Macros of libraries whose headers cppcheck does not read. */
#define json_object_object_foreachC(object, member) for (first(&member); next(object, &member);)
