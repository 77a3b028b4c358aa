#pragma once

#include <filesystem>
#include <functional>

// Inputs that must be unpacked into scratch before they can be read. Each is unpacked once by a
// rank, and stays until its run ends.
namespace scpipe {

// Returns a path with the file's own name, which make() has filled.
std::filesystem::path unpacked_copy(const std::filesystem::path& file,
                                    const std::filesystem::path& scratch,
                                    const std::function<void(const std::filesystem::path&)>& make);

// The same from the pieces that next() gives, up to an empty one.
std::filesystem::path rewritten_copy(const std::filesystem::path& file,
                                     const std::filesystem::path& scratch,
                                     const std::function<std::string_view()>& next);

// Of a gzip file.
std::filesystem::path inflated_copy(const std::filesystem::path& file,
                                    const std::filesystem::path& scratch);

// tar, gzipped or not, and zip. Told by content.
bool is_archive(const std::filesystem::path& file);

// The archive that a path such as a.tar/s1/matrix.mtx is or leads into; otherwise nothing.
std::filesystem::path archive_around(const std::filesystem::path& path);

// Where such a path is in scratch. Any other is returned as it is.
std::filesystem::path through_archives(const std::filesystem::path& path,
                                       const std::filesystem::path& scratch);

}  // namespace scpipe
