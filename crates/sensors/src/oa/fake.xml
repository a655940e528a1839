<?xml version="1.0"?>
<!-- The sets of the simulated GPU. They are ours, in the form of Intel's, and describe no real hardware. -->
<metrics>
  <set name="Simulated counters of rendering" chipset="FAKE" symbol_name="RenderBasic" hw_config_guid="00000000-0000-0000-0000-00000000fa01">
    <counter symbol_name="GpuTime" units="ns" data_type="uint64" equation="GPU_TIME 0 READ 1000000000 UMUL $GpuTimestampFrequency UDIV"
             description="The time that the reports cover."/>
    <counter symbol_name="GpuCoreClocks" units="cycles" data_type="uint64" equation="GPU_CLOCK 0 READ"
             description="The cycles of the cores' clock."/>
    <counter symbol_name="AvgGpuCoreFrequency" units="hz" data_type="uint64" equation="$GpuCoreClocks 1000000000 UMUL $GpuTime UDIV"
             max_equation="$GpuMaxFrequency" description="The mean clock of the cores."/>
    <counter symbol_name="GpuBusy" units="percent" data_type="float" equation="A 0 READ 100 UMUL $GpuCoreClocks FDIV"
             description="The share of the cycles in which the GPU had work."/>
    <counter symbol_name="EuActive" units="percent" data_type="float" equation="A 7 READ $EuCoresTotalCount FDIV 100 FMUL $GpuCoreClocks FDIV"
             description="The share of the cycles in which an execution unit computed."/>
    <counter symbol_name="EuStall" units="percent" data_type="float" equation="A 8 READ $EuCoresTotalCount FDIV 100 FMUL $GpuCoreClocks FDIV"
             description="The share of the cycles in which an execution unit had threads, but all of them waited."/>
    <counter symbol_name="SamplersBusy" units="percent" data_type="float" equation="B 0 READ 100 UMUL $GpuCoreClocks FDIV"
             availability="$SubsliceMask 0x1 AND" description="The share of the cycles in which a texture sampler had work."/>
    <counter symbol_name="PsThreads" units="threads" data_type="uint64" equation="A 6 READ"
             description="The threads of pixel shaders that were started."/>
    <counter symbol_name="RasterizedPixels" units="pixels" data_type="uint64" equation="A 21 READ 4 UMUL"
             description="The pixels that were rasterised."/>
    <counter symbol_name="GtiReadThroughput" units="bytes" data_type="uint64" equation="C 0 READ 64 UMUL"
             max_equation="$GpuCoreClocks 64 UMUL" description="The bytes that were read from memory."/>
  </set>
  <set name="Simulated counters of computing" chipset="FAKE" symbol_name="ComputeBasic" hw_config_guid="00000000-0000-0000-0000-00000000fa02">
    <counter symbol_name="GpuTime" units="ns" data_type="uint64" equation="GPU_TIME 0 READ 1000000000 UMUL $GpuTimestampFrequency UDIV"
             description="The time that the reports cover."/>
    <counter symbol_name="GpuCoreClocks" units="cycles" data_type="uint64" equation="GPU_CLOCK 0 READ"
             description="The cycles of the cores' clock."/>
    <counter symbol_name="GpuBusy" units="percent" data_type="float" equation="A 0 READ 100 UMUL $GpuCoreClocks FDIV"
             description="The share of the cycles in which the GPU had work."/>
    <counter symbol_name="EuActive" units="percent" data_type="float" equation="A 7 READ $EuCoresTotalCount FDIV 100 FMUL $GpuCoreClocks FDIV"
             description="The share of the cycles in which an execution unit computed."/>
    <counter symbol_name="CsThreads" units="threads" data_type="uint64" equation="A 4 READ"
             description="The threads of compute shaders that were started."/>
    <counter symbol_name="ReadRate" units="gbps" data_type="float" equation="C 0 READ 64 UMUL $GpuTime FDIV"
             description="How fast memory was read."/>
  </set>
</metrics>
