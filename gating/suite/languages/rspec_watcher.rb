# Keeps the id of the running example in a file, and fails the examples that ended the process in an earlier run.
running = File.open(File.join(__dir__, "running"), "w").tap { |file| file.sync = true }
ended = File.readlines(File.join(__dir__, "ended"), chomp: true)

RSpec.configure do |config|
  config.around do |example|
    raise "It ended the process." if ended.include?(example.id)

    running.puts(example.id)
    example.run
    running.puts("")
  end
end
