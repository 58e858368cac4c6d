# Runs the file of Minitest or test-unit tests in ARGV, less those in request.json. Writes a line of JSON as each test
# starts and ends.
require "json"

module Srma
  LEFT_OUT = JSON.parse(File.read(File.join(__dir__, "request.json")))
  RESULTS = File.open(File.join(__dir__, "results"), "a").tap { |file| file.sync = true }

  # A spec's number is its place in the file, which a new spec would change.
  def self.name_of(group, method)
    "#{group.name}::#{method.to_s.sub(/\Atest_\d{4}_/, "")}"
  end

  def self.write(test, name, status, message = "")
    record = { number: "#{Process.pid} #{test.object_id}", name: name, status: status, message: message.to_s.scrub }
    RESULTS.write("#{JSON.generate(record)}\n")
  end

  module MinitestClass
    def runnable_methods
      super.reject { |method| LEFT_OUT.include?(Srma.name_of(self, method)) }
    end
  end

  module MinitestCase
    def run
      Srma.write(self, title = Srma.name_of(self.class, name), "started")
      super.tap { Srma.write(self, title, skipped? ? "skipped" : passed? ? "passed" : "failed", failure&.message) }
    end
  end

  module TestUnitCase
    def run(*, **)
      return if LEFT_OUT.include?(title = Srma.name_of(self.class, local_name))

      Srma.write(self, title, "started")
      super
      faults = current_result.faults.select { |fault| fault.test_name == name }.grep_v(Test::Unit::Notification)
      failure = faults.find { |fault| Test::Unit::Failure === fault || Test::Unit::Error === fault }
      Srma.write(self, title, failure ? "failed" : faults.any? ? "skipped" : "passed", failure&.long_display)
    end
  end
end

require($0 = File.expand_path(ARGV.shift))
if defined?(Minitest::Test)
  Minitest::Test.singleton_class.prepend(Srma::MinitestClass)
  Minitest::Test.prepend(Srma::MinitestCase)
end
Test::Unit::TestCase.prepend(Srma::TestUnitCase) if defined?(Test::Unit::TestCase)
