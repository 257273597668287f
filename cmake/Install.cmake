# What `cmake --install` installs.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS perftally)
# perftally finds it by this path from its own directory.
cmake_path(SET spawner_dir NORMALIZE ${CMAKE_INSTALL_BINDIR}/../libexec/perftally)
install(TARGETS perftally-spawner DESTINATION ${spawner_dir})
# The man page and the completions. A cross build has no man page.
install(FILES ${PROJECT_BINARY_DIR}/share/man/man1/perftally.1
  DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 OPTIONAL)
foreach(file bash-completion/completions/perftally zsh/site-functions/_perftally)
  cmake_path(GET file PARENT_PATH folder)
  install(FILES ${PROJECT_BINARY_DIR}/share/${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endforeach()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/perftally)
install(TARGETS perftally_api EXPORT perftally INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/perftally/perftally.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/perftally)
install(EXPORT perftally NAMESPACE perftally:: FILE perftally-targets.cmake
  DESTINATION ${package_dir})
write_basic_package_version_file(perftally-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/perftally-config.cmake ${PROJECT_BINARY_DIR}/perftally-config-version.cmake
  DESTINATION ${package_dir})

# As in the checkout, so that the manual's links hold.
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN build* EXCLUDE)
install(FILES packaging/prometheus.yml packaging/perftally.service packaging/serve.conf
  DESTINATION ${CMAKE_INSTALL_DOCDIR}/packaging)

install(FILES packaging/sysusers.conf DESTINATION lib/sysusers.d RENAME perftally.conf)
install(CODE "
  include([[${PROJECT_SOURCE_DIR}/cmake/InstallService.cmake]])
  perftally_install_service([[${PROJECT_SOURCE_DIR}/packaging]]
    [[${CMAKE_INSTALL_BINDIR}]] [[${CMAKE_INSTALL_SYSCONFDIR}]])")
