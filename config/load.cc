#include "config/load.h"

#include "config/sections/sections.h"
#include "config/text_file.h"

namespace sketchcar {

Result<Settings> load_settings(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, read_file(path));
  return parse_settings(bytes, path);
}

Result<Settings> parse_settings(std::string_view yaml, std::string_view file_name) {
  ASSIGN_OR_RETURN(const auto documents, parse_documents(yaml, file_name));
  Settings settings;
  if (documents.empty()) return settings;
  if (documents.size() > 1) {
    return error_at(
        file_name, documents[1]->line,
        "a second YAML document starts here; remove any --- above it, and indent top-level keys alike");
  }
  RETURN_IF_ERROR(Section::read_document(*documents[0], file_name, [&settings](const Section& root) {
    read_server_settings(root, settings);
    read_data_settings(root, settings);
    read_query_settings(root, settings);
    read_global_settings(root, settings);
    read_trust_settings(root, settings);
    read_learn_settings(root, settings);
    read_security_settings(root, settings);
    settings.watched.insert(settings.watched.end(), root.watched().begin(), root.watched().end());
  }));
  return settings;
}

}  // namespace sketchcar
