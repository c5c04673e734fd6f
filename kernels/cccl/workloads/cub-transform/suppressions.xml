<?xml version="1.0" encoding="utf-8"?>
<ComputeSanitizerOutput>
  <record>
    <kind>Analysis</kind>
    <level>Warning</level>
    <what>
      <text>Race condition</text>
      <source>
        <direction>Write</direction>
        <where>
          <func>mbarrier_init</func>
        </where>
      </source>
      <destination>
        <direction>Read</direction>
        <where>
          <func>mbarrier_arrive_expect_tx</func>
        </where>
      </destination>
    </what>
  </record>
</ComputeSanitizerOutput>
