# Run by CPack on the staged files: makes of a plain installation what Debian's policy asks for.

set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
set(doc "${share}/doc/perftally")

# Debian's zsh looks in site-functions only under /usr/local.
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
file(RENAME "${doc}/LICENSE" "${doc}/copyright")
file(CREATE_LINK copyright "${doc}/LICENSE" SYMBOLIC)
file(READ "${CPACK_PERFTALLY_SOURCES}/copyright" notices)
file(APPEND "${doc}/copyright" "\n${notices}")
configure_file("${CPACK_PERFTALLY_SOURCES}/lintian-overrides" "${share}/lintian/overrides/perftally"
  COPYONLY NO_SOURCE_PERMISSIONS)

# It follows SOURCE_DATE_EPOCH.
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE "${doc}/changelog"
  "perftally (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
  "  * Version ${CPACK_PACKAGE_VERSION}. The changes are in the history of its git repository.\n\n"
  " -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")
file(CHMOD "${doc}/changelog" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
file(GLOB pages "${share}/man/man1/*.1")
execute_process(COMMAND gzip -9n "${doc}/changelog" ${pages} COMMAND_ERROR_IS_FATAL ANY)
